// Element-wise kernels list their dtypes themselves. This keeps those whose bit is set in
// XARCH_DTYPES: a class that is only named is never instantiated, which is where the time goes.
#include <type_traits>

#include "tensorflow/core/kernels/cwise_ops_common.h"

namespace xarch {

struct LeftOut : tensorflow::OpKernel {
  using OpKernel::OpKernel;
  void Compute(tensorflow::OpKernelContext* context) override {
    context->SetStatus(tensorflow::errors::Unimplemented("No OpKernel was built for this dtype"));
  }
};

template <typename T, typename Kernel>
using IfWanted =
    std::conditional_t<(XARCH_DTYPES >> tensorflow::DataTypeToEnum<T>::value & 1), Kernel, LeftOut>;

}  // namespace xarch

#undef REGISTER
#define REGISTER(kernel, device, op, functor, type)                                   \
  REGISTER_KERNEL_BUILDER(Name(op).Device(DEVICE_##device).TypeConstraint<type>("T"), \
                          ::xarch::IfWanted<type, kernel<device##Device, functor<type>>>);
