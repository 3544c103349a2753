// Stands in for the context that XlaCompiler gives a kernel, because XlaCompiler needs MLIR.
// It only hands values on to TensorFlow's own literal code and XlaBuilder.
#pragma once

#include "tensorflow/compiler/tf2xla/literal_util.h"
#include "tensorflow/core/framework/op_kernel.h"
#if __has_include("xla/hlo/builder/xla_builder.h")
#include "xla/hlo/builder/xla_builder.h"
#elif __has_include("xla/client/xla_builder.h")
#include "xla/client/xla_builder.h"
#else
#include "tensorflow/compiler/xla/client/xla_builder.h"
#endif

#define XARCH_XLA_DEVICE "XLA_CPU_JIT"

namespace tensorflow {

class XlaOpKernelContext {
 public:
  explicit XlaOpKernelContext(xla::XlaBuilder* builder) : builder_(builder) {}

  xla::XlaBuilder* builder() const { return builder_; }
  const absl::Status& status() const { return status_; }
  xla::XlaOp output() const { return output_; }

  void SetOutput(int, xla::XlaOp op) { output_ = op; }
  void SetConstantOutput(int, const Tensor& tensor) {
    xla::BorrowingLiteral borrowed;
    status_.Update(HostTensorToBorrowingLiteral(tensor, &borrowed));
    if (status_.ok()) output_ = xla::ConstantLiteral(builder_, borrowed);
  }
  void CtxFailure(const char*, int, const absl::Status& status) { status_.Update(status); }
  void CtxFailureWithWarning(const char*, int, const absl::Status& status) { status_.Update(status); }

 private:
  xla::XlaBuilder* builder_;
  xla::XlaOp output_;
  absl::Status status_;
};

class XlaOpKernel : public OpKernel {
 public:
  using OpKernel::OpKernel;
  virtual void Compile(XlaOpKernelContext* context) = 0;
  void Compute(OpKernelContext*) final { LOG(FATAL) << "this kernel can only be compiled"; }
};

}  // namespace tensorflow
