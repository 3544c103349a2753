// The resolver names every kernel. One that is linked overrides its weak twin here.
// The build defines XARCH_KERNELS from the resolver's own source.
#include <stdexcept>

#include "tensorflow/lite/core/c/common.h"

namespace {

TfLiteRegistration* LeftOut() {
  static TfLiteRegistration registration = {};
  registration.prepare = [](TfLiteContext*, TfLiteNode*) -> TfLiteStatus {
    throw std::runtime_error("the model has an op whose kernel was not asked for");
  };
  return &registration;
}

}  // namespace

#define XARCH_KERNEL(space, name) \
  namespace tflite::ops::space {  \
  __attribute__((weak)) TfLiteRegistration* Register_##name() { return LeftOut(); } }

XARCH_KERNELS
