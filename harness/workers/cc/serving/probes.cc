#include "probes.h"

#include <atomic>

namespace {

// A plain array, since probes are met before static objects exist and inside the allocator.
constexpr int kMostProbes = 1 << 16;
std::atomic<char*> met[kMostProbes];
std::atomic<int> count;

}  // namespace

// `probe` is a byte that says whether it has been met, and then its name.
extern "C" void xarch_ran(char* probe) {
  if (__atomic_load_n(probe, __ATOMIC_RELAXED)) return;
  if (__atomic_exchange_n(probe, 1, __ATOMIC_RELAXED)) return;
  if (const int at = count++; at < kMostProbes) met[at] = probe;
}

std::vector<std::string> xarch::TakeProbesMet() {
  std::vector<std::string> names;
  const int end = count.exchange(0);
  for (int at = 0; at < end && at < kMostProbes; ++at) {
    if (char* probe = met[at].exchange(nullptr)) {
      names.emplace_back(probe + 1);
      __atomic_store_n(probe, 0, __ATOMIC_RELAXED);
    }
  }
  return names;
}
