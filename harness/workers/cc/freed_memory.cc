// What a use after free does depends on what the heap has reused. Once asked, it reuses nothing.
#include <atomic>
#include <cstdlib>

static std::atomic<bool> keeping{false};

// Before wire.h, since a crash in here would come from TensorFlow's damage to the heap.
void operator delete(void* pointer) noexcept {
  if (!keeping.load(std::memory_order_relaxed)) std::free(pointer);
}

#include "serving/wire.h"

namespace xarch {
namespace {

XARCH_OPERATION(keep_freed_memory) {
  keeping = true;
  return {};
}

}  // namespace
}  // namespace xarch
