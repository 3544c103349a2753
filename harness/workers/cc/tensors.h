// TensorFlow's tensors on and off the wire. Include this header last, as serving/wire.h says.
#pragma once

#include "tensorflow/core/framework/tensor.h"
#include "tensorflow/core/platform/status.h"
#include "serving/wire.h"

namespace xarch {

tensorflow::Tensor GetTensor(const Message& request, const Json::Value& value);
Json::Value AddTensor(Message& reply, const tensorflow::Tensor& tensor);

}  // namespace xarch
