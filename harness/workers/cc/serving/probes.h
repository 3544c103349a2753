// The probes that harness/probes/llvm.py puts before the changed lines of a patch.
#pragma once

#include <string>
#include <vector>

namespace xarch {

// The names of those met since the last call.
std::vector<std::string> TakeProbesMet();

}  // namespace xarch
