// Loading and running graphs: LoadSavedModel, SavedModelV2Bundle and Session::Run.
#include <memory>
#include <stdexcept>
#include <unordered_set>
#include <vector>

#include "tensorflow/cc/saved_model/bundle_v2.h"
#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/core/platform/env.h"
#include "tensorflow/core/public/session.h"
#include "sessions.h"

namespace xarch {

std::vector<std::string> Strings(const Json::Value& list) {
  std::vector<std::string> strings;
  for (const Json::Value& item : list) strings.push_back(item.asString());
  return strings;
}

tensorflow::SessionOptions OneThread() {
  tensorflow::SessionOptions options;
  options.config.set_inter_op_parallelism_threads(-1);
  options.config.set_intra_op_parallelism_threads(1);
  return options;
}

namespace {

using absl::Status;
using tensorflow::Tensor;

Status Run(tensorflow::Session& session, const Message& request,
           const std::vector<std::string>& fetches, Message& reply) {
  std::vector<std::pair<std::string, Tensor>> feeds;
  for (const std::string& name : request["feeds"].getMemberNames()) {
    feeds.emplace_back(name, GetTensor(request, request["feeds"][name]));
  }
  std::vector<Tensor> outputs;
  TF_RETURN_IF_ERROR(session.Run(feeds, fetches, Strings(request["targets"]), &outputs));
  reply["tensors"] = Json::arrayValue;
  for (const Tensor& output : outputs) reply["tensors"].append(AddTensor(reply, output));
  return absl::OkStatus();
}

XARCH_OPERATION(load_saved_model) {
  const std::vector<std::string> tags = Strings(request["tags"]);
  tensorflow::SavedModelBundle bundle;
  TF_RETURN_IF_ERROR(tensorflow::LoadSavedModel(OneThread(), tensorflow::RunOptions(), "model",
                                                {tags.begin(), tags.end()}, &bundle));
  const auto& outputs = bundle.GetSignatures().at("serving_default").outputs();
  std::vector<std::string> fetches;
  for (const std::string& name : Strings(request["outputs"])) {
    fetches.push_back(outputs.at(name).name());
  }
  return Run(*bundle.session, request, fetches, reply);
}

// This loader has no session: its callers turn the loaded protos into tensors themselves.
XARCH_OPERATION(load_v2_bundle) {
  tensorflow::SavedModelV2Bundle bundle;
  TF_RETURN_IF_ERROR(tensorflow::SavedModelV2Bundle::Load("model", &bundle));
  const tensorflow::GraphDef& graph = bundle.meta_graph_def().graph_def();
  std::map<std::vector<std::string>, const tensorflow::NodeDef*> nodes;
  for (const auto& node : graph.node()) nodes[{"", node.name()}] = &node;
  for (const auto& function : graph.library().function()) {
    for (const auto& node : function.node_def()) {
      nodes[{function.signature().name(), node.name()}] = &node;
    }
  }
  for (const Json::Value& address : request["nodes"]) {
    const tensorflow::NodeDef& node = *nodes.at(Strings(address));
    Tensor tensor;
    if (!tensor.FromProto(node.attr().at("value").tensor())) {
      return tensorflow::errors::InvalidArgument("Tensor::FromProto rejects ", node.name());
    }
    reply["tensors"].append(AddTensor(reply, tensor));
  }
  return absl::OkStatus();
}

XARCH_OPERATION(run_graph) {
  tensorflow::GraphDef graph;
  TF_RETURN_IF_ERROR(tensorflow::ReadBinaryProto(tensorflow::Env::Default(), "graph.pb", &graph));
  tensorflow::Session* created;
  TF_RETURN_IF_ERROR(tensorflow::NewSession(OneThread(), &created));
  const std::unique_ptr<tensorflow::Session> session(created);
  TF_RETURN_IF_ERROR(session->Create(graph));
  return Run(*session, request, Strings(request["fetches"]), reply);
}

}  // namespace
}  // namespace xarch
