// Leaves out each kernel that is registered for a dtype in XARCH_DTYPES, and for an op whose name
// has a part in XARCH_OPS. An empty list stands for all. A class that is only named is never
// instantiated, which is the cost.
#include <initializer_list>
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
constexpr bool HasOp(std::string_view builder, std::initializer_list<std::string_view> parts) {
  for (std::string_view part : parts) {
    if (builder.find(part) != builder.npos) return true;
  }
  return parts.size() == 0;
}

constexpr bool HasDtype(std::string_view builder, std::initializer_list<std::string_view> dtypes) {
  for (size_t end = builder.find('>'); end != builder.npos; end = builder.find('>', end + 1)) {
    std::string_view type = builder.substr(0, builder.find_last_not_of(' ', end - 1) + 1);
    type.remove_prefix(type.find_last_of("<: ") + 1);
    for (std::string_view dtype : dtypes) {
      if (type == dtype) return true;
    }
  }
  return dtypes.size() == 0;
}

constexpr bool IsWanted(std::string_view builder) {
  return !(HasOp(builder, {XARCH_OPS}) && HasDtype(builder, {XARCH_DTYPES}));
}

template <bool kIsWanted, typename Kernel>
using Either = std::conditional_t<kIsWanted, Kernel, LeftOut>;

}  // namespace xarch

#undef REGISTER_KERNEL_BUILDER
#define REGISTER_KERNEL_BUILDER(builder, ...) \
  REGISTER_KERNEL_BUILDER_IMPL(builder, false, ::xarch::Either<::xarch::IsWanted(#builder), __VA_ARGS__>)
