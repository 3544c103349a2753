#pragma once

#include <string>

namespace xarch {

// Describes the first write past the end of a port::Malloc buffer since the last call,
// or is empty if there was none.
std::string TakeOverrun();

}  // namespace xarch
