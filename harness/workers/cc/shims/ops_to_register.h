// For files built with SELECTIVE_REGISTRATION: leaves out the gather and scatter kernels,
// which take minutes to compile and touch no stored bytes.
#pragma once

#include <string_view>

#define XARCH_NAME_LACKS(name, part) (std::string_view(name).find(part) == std::string_view::npos)
#define SHOULD_REGISTER_OP(op) (XARCH_NAME_LACKS(op, "Gather") && XARCH_NAME_LACKS(op, "Scatter"))
#define SHOULD_REGISTER_OP_KERNEL(kernel) true
#define SHOULD_REGISTER_OP_GRADIENT true
