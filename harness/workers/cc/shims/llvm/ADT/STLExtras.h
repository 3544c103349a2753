// All that XLA's builder takes from LLVM: it pairs the names and sizes of a mesh's axes.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace llvm {

template <typename Firsts, typename Seconds>
auto zip_equal(const Firsts& firsts, const Seconds& seconds) {
  std::vector<std::pair<typename Firsts::value_type, typename Seconds::value_type>> pairs;
  for (size_t i = 0; i < firsts.size(); ++i) pairs.emplace_back(firsts[i], seconds[i]);
  return pairs;
}

}  // namespace llvm
