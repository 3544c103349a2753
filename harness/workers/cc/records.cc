// TFRecord files, whose lengths and checksums are little-endian on every CPU.
#include <memory>

#include "tensorflow/core/lib/io/record_reader.h"
#include "tensorflow/core/lib/io/record_writer.h"
#include "tensorflow/core/platform/env.h"
#include "tensors.h"

namespace xarch {
namespace {

XARCH_OPERATION(write_records) {
  std::unique_ptr<tensorflow::WritableFile> file;
  TF_RETURN_IF_ERROR(tensorflow::Env::Default()->NewWritableFile("records", &file));
  tensorflow::io::RecordWriter writer(file.get());
  for (const Json::Value& record : request["records"]) {
    TF_RETURN_IF_ERROR(writer.WriteRecord(request.Bytes(record)));
  }
  TF_RETURN_IF_ERROR(writer.Close());
  return file->Close();
}

XARCH_OPERATION(read_records) {
  std::unique_ptr<tensorflow::RandomAccessFile> file;
  TF_RETURN_IF_ERROR(tensorflow::Env::Default()->NewRandomAccessFile("records", &file));
  tensorflow::io::SequentialRecordReader reader(file.get());
  reply["records"] = Json::arrayValue;
  tensorflow::tstring record;
  absl::Status status;
  while ((status = reader.ReadRecord(&record)).ok()) reply["records"].append(reply.AddBytes(record));
  return absl::IsOutOfRange(status) ? absl::OkStatus() : status;
}

}  // namespace
}  // namespace xarch
