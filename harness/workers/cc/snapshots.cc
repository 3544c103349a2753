// The files of a tf.data snapshot, in the format that `Dataset.save` writes.
#include <memory>
#include <vector>

#include "tensorflow/core/data/snapshot_utils.h"
#include "tensorflow/core/platform/env.h"
#include "tensors.h"

namespace xarch {
namespace {

namespace snapshots = tensorflow::data::snapshot_util;
using tensorflow::Env;
constexpr int kFormat = 2;

tensorflow::DataTypeVector DtypesOf(const Json::Value& values) {
  tensorflow::DataTypeVector dtypes;
  for (const Json::Value& value : values) {
    dtypes.push_back(static_cast<tensorflow::DataType>(value["dtype"].asInt()));
  }
  return dtypes;
}

XARCH_OPERATION(write_snapshot) {
  std::vector<tensorflow::Tensor> element;
  for (const Json::Value& value : request["values"]) element.push_back(GetTensor(request, value));
  std::unique_ptr<snapshots::Writer> writer;
  TF_RETURN_IF_ERROR(snapshots::Writer::Create(Env::Default(), "snapshot", "", kFormat,
                                               DtypesOf(request["values"]), &writer));
  TF_RETURN_IF_ERROR(writer->WriteTensors(element));
  return writer->Close();
}

XARCH_OPERATION(read_snapshot) {
  std::unique_ptr<snapshots::Reader> reader;
  TF_RETURN_IF_ERROR(snapshots::Reader::Create(Env::Default(), "snapshot", "", kFormat,
                                               DtypesOf(request["like"]), &reader));
  std::vector<tensorflow::Tensor> element;
  TF_RETURN_IF_ERROR(reader->ReadTensors(&element));
  for (const auto& tensor : element) reply["tensors"].append(AddTensor(reply, tensor));
  return absl::OkStatus();
}

}  // namespace
}  // namespace xarch
