// Bazel's way to a test's data, which here lies below TEST_SRCDIR as it lay in the tree.
#pragma once

#include <cstdlib>
#include <string>

namespace bazel::tools::cpp::runfiles {

struct Runfiles {
  static Runfiles* CreateForTest(std::string*) { return new Runfiles; }
  std::string Rlocation(const std::string& path) const { return getenv("TEST_SRCDIR") + ("/" + path); }
};

}  // namespace bazel::tools::cpp::runfiles
