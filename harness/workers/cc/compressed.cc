// Compressed files: TFRecords, snapshots and tables, each of which holds some byte strings.
#include <memory>
#include <vector>

#include "absl/strings/str_format.h"
#include "tensorflow/core/data/snapshot_utils.h"
#include "tensorflow/core/lib/io/iterator.h"
#include "tensorflow/core/lib/io/record_reader.h"
#include "tensorflow/core/lib/io/record_writer.h"
#include "tensorflow/core/lib/io/table.h"
#include "tensorflow/core/lib/io/table_builder.h"
#include "tensorflow/core/platform/env.h"
#include "serving/wire.h"

namespace xarch {
namespace {

namespace io = tensorflow::io;
namespace snapshots = tensorflow::data::snapshot_util;
namespace table = tensorflow::table;
using tensorflow::Env;
using Items = std::vector<std::string>;
constexpr char kFile[] = "compressed";
constexpr int kSnapshotFormat = 2;

absl::Status WriteRecords(const std::string& compression, const Items& items) {
  std::unique_ptr<tensorflow::WritableFile> file;
  TF_RETURN_IF_ERROR(Env::Default()->NewWritableFile(kFile, &file));
  io::RecordWriter writer(file.get(), io::RecordWriterOptions::CreateRecordWriterOptions(compression));
  for (const std::string& item : items) TF_RETURN_IF_ERROR(writer.WriteRecord(item));
  TF_RETURN_IF_ERROR(writer.Close());
  return file->Close();
}

absl::Status ReadRecords(const std::string& compression, Items& items) {
  std::unique_ptr<tensorflow::RandomAccessFile> file;
  TF_RETURN_IF_ERROR(Env::Default()->NewRandomAccessFile(kFile, &file));
  io::SequentialRecordReader reader(file.get(),
                                    io::RecordReaderOptions::CreateRecordReaderOptions(compression));
  tensorflow::tstring record;
  absl::Status status;
  while ((status = reader.ReadRecord(&record)).ok()) items.push_back(record);
  return absl::IsOutOfRange(status) ? absl::OkStatus() : status;
}

absl::Status WriteSnapshot(const std::string& compression, const Items& items) {
  std::unique_ptr<snapshots::Writer> writer;
  TF_RETURN_IF_ERROR(snapshots::Writer::Create(Env::Default(), kFile, compression, kSnapshotFormat,
                                               {tensorflow::DT_UINT8}, &writer));
  for (const std::string& item : items) {
    tensorflow::Tensor vector(tensorflow::DT_UINT8, {static_cast<int64_t>(item.size())});
    item.copy(static_cast<char*>(vector.data()), item.size());
    TF_RETURN_IF_ERROR(writer->WriteTensors({vector}));
  }
  return writer->Close();
}

absl::Status ReadSnapshot(const std::string& compression, Items& items) {
  std::unique_ptr<snapshots::Reader> reader;
  TF_RETURN_IF_ERROR(snapshots::Reader::Create(Env::Default(), kFile, compression, kSnapshotFormat,
                                               {tensorflow::DT_UINT8}, &reader));
  while (true) {
    std::vector<tensorflow::Tensor> element;
    const absl::Status status = reader->ReadTensors(&element);
    if (!status.ok()) return absl::IsOutOfRange(status) ? absl::OkStatus() : status;
    items.emplace_back(element.at(0).tensor_data());
  }
}

// Snappy is all that a table offers.
absl::Status WriteTable(const std::string&, const Items& items) {
  std::unique_ptr<tensorflow::WritableFile> file;
  TF_RETURN_IF_ERROR(Env::Default()->NewWritableFile(kFile, &file));
  table::Options options;
  options.compression = table::kSnappyCompression;
  table::TableBuilder builder(options, file.get());
  for (size_t at = 0; at < items.size(); ++at) builder.Add(absl::StrFormat("%08d", at), items[at]);
  TF_RETURN_IF_ERROR(builder.Finish());
  return file->Close();
}

absl::Status ReadTable(const std::string&, Items& items) {
  std::unique_ptr<tensorflow::RandomAccessFile> file;
  TF_RETURN_IF_ERROR(Env::Default()->NewRandomAccessFile(kFile, &file));
  uint64_t size;
  TF_RETURN_IF_ERROR(Env::Default()->GetFileSize(kFile, &size));
  table::Table* opened;
  TF_RETURN_IF_ERROR(table::Table::Open(table::Options(), file.get(), size, &opened));
  const std::unique_ptr<table::Table> owner(opened);
  const std::unique_ptr<table::Iterator> entry(opened->NewIterator());
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) items.emplace_back(entry->value());
  return entry->status();
}

struct Container {
  absl::Status (*write)(const std::string& compression, const Items& items);
  absl::Status (*read)(const std::string& compression, Items& items);
};

Container ContainerOf(const Message& request) {
  const std::map<std::string, Container> containers = {{"records", {WriteRecords, ReadRecords}},
                                                       {"snapshot", {WriteSnapshot, ReadSnapshot}},
                                                       {"table", {WriteTable, ReadTable}}};
  return containers.at(request["container"].asString());
}

XARCH_OPERATION(write_compressed) {
  Items items;
  for (const Json::Value& item : request["items"]) items.emplace_back(request.Bytes(item));
  return ContainerOf(request).write(request["compression"].asString(), items);
}

XARCH_OPERATION(read_compressed) {
  Items items;
  TF_RETURN_IF_ERROR(ContainerOf(request).read(request["compression"].asString(), items));
  reply["records"] = Json::arrayValue;
  for (const std::string& item : items) reply["records"].append(reply.AddBytes(item));
  return absl::OkStatus();
}

}  // namespace
}  // namespace xarch
