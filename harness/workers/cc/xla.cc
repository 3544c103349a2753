// The XLA Const kernel on a real XlaBuilder, and literals to and from their proto form.
#include <cstring>
#include <memory>
#include <stdexcept>

#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/core/framework/device_base.h"
#include "tensorflow/core/public/version.h"
#include "tensors.h"

namespace xarch {
namespace {

XARCH_OPERATION(compile_xla_consts) {
  tensorflow::DeviceBase device(tensorflow::Env::Default());
  for (const Json::Value& item : request["nodes"]) {
    tensorflow::NodeDef node;
    node.ParseFromString(std::string(request.Bytes(item["node"])));
    if (item.isMember("content")) {
      (*node.mutable_attr())["value"].mutable_tensor()->set_tensor_content(
          request.NativeBytes(item["content"]));
    }
    absl::Status status;
    const std::unique_ptr<tensorflow::OpKernel> kernel = tensorflow::CreateOpKernel(
        XARCH_XLA_DEVICE, &device, tensorflow::cpu_allocator(), node, TF_GRAPH_DEF_VERSION, &status);
    TF_RETURN_IF_ERROR(status);
    xla::XlaBuilder builder(node.name());
    tensorflow::XlaOpKernelContext context(&builder);
    static_cast<tensorflow::XlaOpKernel&>(*kernel).Compile(&context);
    TF_RETURN_IF_ERROR(context.status());
    const auto computation = builder.Build(context.output());
    TF_RETURN_IF_ERROR(computation.status());
    reply["modules"].append(reply.AddBytes(computation->proto().SerializeAsString()));
  }
  return absl::OkStatus();
}

// Four-bit values go through XLA's own types, which decide where in a byte they live.
template <typename Nibble>
void SetNibbles(xla::Literal& literal, const std::string& values) {
  for (size_t i = 0; i < values.size(); ++i) literal.data<Nibble>()[i] = Nibble(values[i]);
}

template <typename Nibble>
std::string GetNibbles(const xla::Literal& literal) {
  std::string values;
  for (const Nibble value : literal.data<Nibble>()) values += static_cast<int64_t>(value) & 0xf;
  return values;
}

XARCH_OPERATION(write_literals) {
  for (const Json::Value& value : request["literals"]) {
    std::vector<int64_t> sizes;
    for (const Json::Value& size : value["shape"]) sizes.push_back(size.asInt64());
    const auto type = static_cast<xla::PrimitiveType>(value["element_type"].asInt());
    xla::Literal literal(xla::ShapeUtil::MakeShape(type, sizes));
    const std::string native = request.NativeBytes(value);
    if (native.size() != literal.size_bytes()) throw std::runtime_error("words do not fit the shape");
    if (type == xla::S4) {
      SetNibbles<xla::s4>(literal, native);
    } else if (type == xla::U4) {
      SetNibbles<xla::u4>(literal, native);
    } else {
      native.copy(static_cast<char*>(literal.untyped_data()), native.size());
    }
    reply["protos"].append(reply.AddBytes(literal.ToProto().SerializeAsString()));
  }
  return absl::OkStatus();
}

XARCH_OPERATION(read_literals) {
  for (const Json::Value& serialized : request["protos"]) {
    xla::LiteralProto proto;
    proto.ParseFromString(std::string(request.Bytes(serialized)));
    auto created = xla::Literal::CreateFromProto(proto);
    if (created.ok() && request["as_bytes"].asBool()) {
      created = created->BitcastConvert(xla::ShapeUtil::MakeShape(xla::U8, {created->size_bytes()}));
    }
    TF_RETURN_IF_ERROR(created.status());
    const xla::Literal& literal = *created;
    const xla::PrimitiveType type = literal.shape().element_type();
    std::string native(static_cast<const char*>(literal.untyped_data()), literal.size_bytes());
    if (type == xla::S4) native = GetNibbles<xla::s4>(literal);
    if (type == xla::U4) native = GetNibbles<xla::u4>(literal);
    const int parts = xla::primitive_util::IsComplexType(type) ? 2 : 1;
    Json::Value value = reply.AddWords(native, xla::ShapeUtil::ByteSizeOfPrimitiveType(type) / parts);
    value["element_type"] = type;
    value["shape"] = Json::arrayValue;
    for (int64_t size : literal.shape().dimensions()) value["shape"].append(Json::Int64{size});
    reply["literals"].append(value);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace xarch
