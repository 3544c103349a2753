// For users' models, which can be larger than a frame: files that outlast a request, and results
// that the host takes piece by piece.
#include <stdlib.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <vector>

#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/core/platform/denormal.h"
#include "tensorflow/core/platform/env.h"
#include "tensorflow/core/public/session.h"
#include "sessions.h"

namespace xarch {
namespace {

namespace fs = std::filesystem;
using absl::Status;
using tensorflow::Tensor;

std::vector<Tensor> held;

// The runner removes the worker's whole temporary folder afterwards.
const fs::path& StagingFolder() {
  static const fs::path folder = [] {
    std::string name = fs::temp_directory_path() / "staged-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    return name;
  }();
  return folder;
}

// So that a file has the same path in every worker.
class AmongStagedFiles {
 public:
  AmongStagedFiles() { fs::current_path(StagingFolder()); }
  ~AmongStagedFiles() { fs::current_path(request_folder_); }

 private:
  const fs::path request_folder_ = fs::current_path();
};

XARCH_OPERATION(clear_staged) {
  fs::remove_all(StagingFolder());
  fs::create_directory(StagingFolder());
  return absl::OkStatus();
}

XARCH_OPERATION(stage_file) {
  const fs::path path = StagingFolder() / std::string(request.Bytes(request["name"]));
  fs::create_directories(path.parent_path());
  const auto mode = request["append"].asBool() ? std::ios::app : std::ios::trunc;
  std::ofstream file(path, std::ios::binary | mode);
  file << request.Bytes(request["content"]) << std::flush;
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write a file");
  return absl::OkStatus();
}

Status Open(const std::string& kind, tensorflow::SavedModelBundle& bundle) {
  const tensorflow::SessionOptions options = OneThread();
  if (kind == "SavedModel") {
    return tensorflow::LoadSavedModel(options, {}, ".", {"serve"}, &bundle);
  }
  tensorflow::GraphDef graph;
  TF_RETURN_IF_ERROR(tensorflow::ReadBinaryProto(tensorflow::Env::Default(), "graph.pb", &graph));
  tensorflow::Session* session;
  TF_RETURN_IF_ERROR(tensorflow::NewSession(options, &session));
  bundle.session.reset(session);
  return session->Create(graph);
}

// Loads afresh, runs each step in turn, and holds what the last one fetched.
XARCH_OPERATION(run_staged) {
  held.clear();
  const AmongStagedFiles among_staged_files;
  // As the threads of a usual session do, on the CPUs that can.
  const tensorflow::port::ScopedFlushDenormal flush_subnormals;
  tensorflow::SavedModelBundle bundle;
  TF_RETURN_IF_ERROR(Open(request["kind"].asString(), bundle));
  for (const Json::Value& step : request["steps"]) {
    std::vector<std::pair<std::string, Tensor>> feeds;
    for (const std::string& name : step["feeds"].getMemberNames()) {
      feeds.emplace_back(name, GetTensor(request, step["feeds"][name]));
    }
    TF_RETURN_IF_ERROR(
        bundle.session->Run(feeds, Strings(step["fetches"]), Strings(step["targets"]), &held));
  }
  reply["held"] = Json::arrayValue;
  for (const Tensor& tensor : held) {
    Json::Value described;
    described["dtype"] = static_cast<int>(tensor.dtype());
    described["shape"] = Json::arrayValue;
    for (int64_t size : tensor.shape().dim_sizes()) described["shape"].append(Json::Int64{size});
    reply["held"].append(described);
  }
  return absl::OkStatus();
}

// Each piece is a held tensor's position, a first element and a count.
XARCH_OPERATION(take_held) {
  reply["tensors"] = Json::arrayValue;
  for (const Json::Value& piece : request["pieces"]) {
    const Tensor& whole = held.at(piece[0].asUInt64());
    const int64_t start = piece[1].asInt64(), count = piece[2].asInt64();
    Json::Value value;
    if (whole.dtype() == tensorflow::DT_STRING) {
      const auto strings = whole.unaligned_flat<tensorflow::tstring>();
      value["strings"] = Json::arrayValue;
      for (int64_t i = 0; i < count; ++i) value["strings"].append(reply.AddBytes(strings(start + i)));
    } else {
      const int size = tensorflow::DataTypeSize(whole.dtype());
      const int parts = tensorflow::DataTypeIsComplex(whole.dtype()) ? 2 : 1;
      value = reply.AddWords(whole.tensor_data().substr(start * size, count * size), size / parts);
    }
    value["dtype"] = static_cast<int>(whole.dtype());
    value["shape"].append(Json::Int64{count});
    reply["tensors"].append(value);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace xarch
