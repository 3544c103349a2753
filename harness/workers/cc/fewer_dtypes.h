// Many kernels list their dtypes themselves. This leaves out each that is registered for one in
// XARCH_LEFT_OUT: a class that is only named is never instantiated, which is where the time goes.
#include <string_view>
#include <type_traits>

#include "tensorflow/core/framework/op_kernel.h"

namespace xarch {

struct LeftOut : tensorflow::OpKernel {
  using OpKernel::OpKernel;
  void Compute(tensorflow::OpKernelContext* context) override {
    context->SetStatus(tensorflow::errors::Unimplemented("No OpKernel was built for this dtype"));
  }
};

// `builder` is text such as `Name("Mul").TypeConstraint<::tensorflow::int8>("T")`.
constexpr bool IsWanted(std::string_view builder) {
  for (size_t end = builder.find('>'); end != builder.npos; end = builder.find('>', end + 1)) {
    std::string_view type = builder.substr(0, builder.find_last_not_of(' ', end - 1) + 1);
    type.remove_prefix(type.find_last_of("<: ") + 1);
    for (std::string_view left_out : {XARCH_LEFT_OUT}) {
      if (type == left_out) return false;
    }
  }
  return true;
}

template <bool kIsWanted, typename Kernel>
using Either = std::conditional_t<kIsWanted, Kernel, LeftOut>;

}  // namespace xarch

#undef REGISTER_KERNEL_BUILDER
#define REGISTER_KERNEL_BUILDER(builder, ...) \
  REGISTER_KERNEL_BUILDER_IMPL(builder, false, ::xarch::Either<::xarch::IsWanted(#builder), __VA_ARGS__>)
