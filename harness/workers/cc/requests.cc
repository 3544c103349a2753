// TensorFlow's part in reading one of TF Serving's requests, and in writing its reply.
#include <stdexcept>

#include "tensorflow/cc/saved_model/util.h"
#include "tensors.h"

namespace xarch {
namespace {

XARCH_OPERATION(parse_serving_request) {
  tensorflow::SignatureDef signature;
  (*signature.mutable_inputs())["x"].set_name("x:0");
  reply["tensors"] = Json::arrayValue;
  for (const Json::Value& serialized : request["protos"]) {
    google::protobuf::Map<std::string, tensorflow::TensorProto> inputs;
    if (!inputs["x"].ParseFromString(std::string(request.Bytes(serialized)))) {
      throw std::runtime_error("the host's proto does not parse");
    }
    std::vector<std::pair<std::string, tensorflow::Tensor>> values;
    TF_RETURN_IF_ERROR(tensorflow::saved_model::GetInputValues(signature, inputs, values));
    reply["tensors"].append(AddTensor(reply, values.at(0).second));
  }
  return absl::OkStatus();
}

XARCH_OPERATION(write_serving_reply) {
  reply["protos"] = Json::arrayValue;
  for (const Json::Value& value : request["values"]) {
    const tensorflow::Tensor tensor = GetTensor(request, value);
    tensorflow::TensorProto proto;
    request["as_content"].asBool() ? tensor.AsProtoTensorContent(&proto) : tensor.AsProtoField(&proto);
    reply["protos"].append(reply.AddBytes(proto.SerializeAsString()));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace xarch
