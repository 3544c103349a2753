// Follows the text of a reproducer whose `main` has been renamed, and makes an operation of it.
#undef main

#include <iostream>
#include <sstream>

#include "../serving/wire.h"

namespace xarch {
namespace {

XARCH_OPERATION(run_reproducer) {
  std::ostringstream output;
  std::streambuf* const usual = std::cout.rdbuf(output.rdbuf());
  reply["status"] = ReproducerMain();
  std::cout.rdbuf(usual);
  reply["output"] = output.str();
  return absl::OkStatus();
}

}  // namespace
}  // namespace xarch
