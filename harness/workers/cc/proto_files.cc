// ReadModelProto and SerializeProto, which choose binary or text by the file's extension.
#include <stdexcept>

#include "tensorflow/tools/tfg_graph_transforms/utils.h"
#include "tensors.h"

// If TensorFlow's templates were inlined here, a crash in them would count as ours.
#pragma clang optimize off

namespace xarch {
namespace {

namespace transforms = mlir::tfg::graph_transforms;

template <typename Visitor>
absl::Status WithProto(const std::string& kind, Visitor visit) {
  if (kind == "TensorProto") return visit(tensorflow::TensorProto());
  if (kind == "GraphDef") return visit(tensorflow::GraphDef());
  if (kind == "MetaGraphDef") return visit(tensorflow::MetaGraphDef());
  if (kind == "SavedModel") return visit(tensorflow::SavedModel());
  throw std::runtime_error("unknown kind of proto: " + kind);
}

XARCH_OPERATION(write_proto) {
  return WithProto(request["kind"].asString(), [&](auto proto) {
    if (!proto.ParseFromString(std::string(request.Bytes(request["proto"])))) {
      throw std::runtime_error("the host's proto does not parse");
    }
    return transforms::SerializeProto(proto, request["path"].asString());
  });
}

XARCH_OPERATION(read_proto) {
  return WithProto(request["kind"].asString(), [&](auto proto) {
    TF_RETURN_IF_ERROR(transforms::ReadModelProto(request["path"].asString(), proto));
    reply["proto"] = reply.AddBytes(proto.SerializeAsString());
    return absl::OkStatus();
  });
}

}  // namespace
}  // namespace xarch
