// What the operations that open a session share. Include this header last, as serving/wire.h says.
#pragma once

#include <string>
#include <vector>

#include "tensorflow/core/public/session_options.h"
#include "tensors.h"

namespace xarch {

std::vector<std::string> Strings(const Json::Value& list);
// Threads only slow the emulator down. Every other option keeps its default.
tensorflow::SessionOptions OneThread();

}  // namespace xarch
