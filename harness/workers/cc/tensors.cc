#include <stdexcept>

#include "tensors.h"

namespace xarch {

tensorflow::Tensor GetTensor(const Message& request, const Json::Value& value) {
  tensorflow::TensorShape shape;
  for (const Json::Value& size : value["shape"]) shape.AddDim(size.asInt64());
  tensorflow::Tensor tensor(static_cast<tensorflow::DataType>(value["dtype"].asInt()), shape);
  if (tensor.dtype() == tensorflow::DT_STRING) {
    auto strings = tensor.flat<tensorflow::tstring>();
    for (int i = 0; i < strings.size(); ++i) {
      strings(i) = std::string(request.Bytes(value["strings"][i]));
    }
    return tensor;
  }
  const std::string native = request.NativeBytes(value);
  if (native.size() != tensor.TotalBytes()) throw std::runtime_error("words do not fit the shape");
  native.copy(static_cast<char*>(tensor.data()), native.size());
  return tensor;
}

Json::Value AddTensor(Message& reply, const tensorflow::Tensor& tensor) {
  Json::Value value;
  if (tensor.dtype() == tensorflow::DT_STRING) {
    value["strings"] = Json::arrayValue;
    const auto strings = tensor.flat<tensorflow::tstring>();
    for (int i = 0; i < strings.size(); ++i) value["strings"].append(reply.AddBytes(strings(i)));
  } else {
    const int parts = tensorflow::DataTypeIsComplex(tensor.dtype()) ? 2 : 1;
    value = reply.AddWords(tensor.tensor_data(),
                           tensorflow::DataTypeSize(tensor.dtype()) / parts);
  }
  value["dtype"] = static_cast<int>(tensor.dtype());
  value["shape"] = Json::arrayValue;
  for (int64_t size : tensor.shape().dim_sizes()) value["shape"].append(Json::Int64{size});
  return value;
}

}  // namespace xarch
