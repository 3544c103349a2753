// Puts the XLA Const kernel in the ordinary kernel registry, where xla.cc finds it.
#pragma once

#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"

#define REGISTER_XLA_OP(builder, kernel) \
  REGISTER_KERNEL_BUILDER(Name("Const").Device(XARCH_XLA_DEVICE), kernel)
