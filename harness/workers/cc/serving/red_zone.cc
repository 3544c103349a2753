// A small heap overrun corrupts memory only sometimes. The linker sends TensorFlow's
// port::Malloc and port::Free here, where a marked zone behind each buffer shows every one.
#include "red_zone.h"

#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace xarch {
namespace {

struct Watch {
  std::mutex mutex;
  std::unordered_map<void*, size_t> sizes;
  std::string overrun;
};

Watch& TheWatch() {
  static Watch* watch = new Watch;
  return *watch;
}

size_t ZoneSize(size_t buffer_size) { return buffer_size + 64; }

// Nearby marks differ, so a swap inside the zone changes every byte that it moves.
uint8_t Mark(size_t offset) { return 1 + offset % 251; }

}  // namespace

std::string TakeOverrun() {
  const std::lock_guard lock(TheWatch().mutex);
  return std::exchange(TheWatch().overrun, "");
}

extern "C" void* __wrap__ZN3tsl4port6MallocEm(size_t size) {
  auto* buffer = static_cast<uint8_t*>(std::malloc(size + ZoneSize(size)));
  if (buffer == nullptr) return nullptr;
  for (size_t i = 0; i < ZoneSize(size); ++i) buffer[size + i] = Mark(i);
  const std::lock_guard lock(TheWatch().mutex);
  TheWatch().sizes[buffer] = size;
  return buffer;
}

extern "C" void __wrap__ZN3tsl4port4FreeEPv(void* pointer) {
  Watch& watch = TheWatch();
  const std::lock_guard lock(watch.mutex);
  if (const auto entry = watch.sizes.extract(pointer)) {
    const size_t size = entry.mapped();
    const uint8_t* zone = static_cast<uint8_t*>(pointer) + size;
    size_t reach = ZoneSize(size);
    while (reach > 0 && zone[reach - 1] == Mark(reach - 1)) --reach;
    if (reach > 0 && watch.overrun.empty()) {
      watch.overrun = "wrote " + std::to_string(reach) + " bytes past the end of a heap buffer of " +
                      std::to_string(size) + " bytes";
    }
  }
  std::free(pointer);
}

}  // namespace xarch
