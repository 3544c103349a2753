// Loading and running TFLite models.
#include <fcntl.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <memory>
#include <set>
#include <stdexcept>
#include <vector>

#include "tensorflow/lite/core/interpreter.h"
#include "tensorflow/lite/core/interpreter_builder.h"
#include "tensorflow/lite/core/kernels/register.h"
#include "tensorflow/lite/interpreter_options.h"
#include "tensorflow/lite/string_util.h"
#include "loaders.h"
#include "../serving/wire.h"

namespace tflite {
Interpreter::TfLiteDelegatePtr AcquireXNNPACKDelegate();  // Null, unless the delegate is linked.
}

namespace xarch {

const char kSubject[] = "lite", kVersion[] = XARCH_VERSION;

namespace {

constexpr char kFile[] = "model.tflite";
constexpr int kUnwritten = 0xa5, kLargeBytes = 32;

XARCH_LOADER(BuildFromFile, file.path)
XARCH_LOADER(VerifyAndBuildFromFile, file.path, nullptr)
XARCH_LOADER(BuildFromBuffer, file.bytes, file.size)
XARCH_LOADER(VerifyAndBuildFromBuffer, file.bytes, file.size, nullptr)

// TFLite gives its reasons to a reporter, and the caller only a failure.
class ErrorLog : public tflite::ErrorReporter {
 public:
  int Report(const char* format, va_list arguments) override {
    char line[1024];
    const int size = vsnprintf(line, sizeof line, format, arguments);
    text_.append(line).append(" ");
    return size;
  }
  absl::Status Refusal() const { return absl::InvalidArgumentError(text_); }

 private:
  std::string text_;
};

class LoadedModel {
 public:
  explicit LoadedModel(const std::string& way) {
    std::ifstream file(kFile, std::ios::binary);
    bytes_.assign(std::istreambuf_iterator<char>(file), {});
    const int descriptor = open(kFile, O_RDONLY);
    model_ = Loaders().at(way)({kFile, descriptor, bytes_.data(), bytes_.size()}, &errors_);
    close(descriptor);
  }

  // Null if TFLite refuses.
  std::unique_ptr<tflite::Interpreter> NewInterpreter(const std::set<std::string>& chosen) const {
    static const tflite::ops::builtin::BuiltinOpResolver with_delegates;
    static const tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates alone;
    if (chosen.count("XNNPACK") && !tflite::AcquireXNNPACKDelegate()) {
      throw std::runtime_error("XNNPACK is not linked in");
    }
    tflite::InterpreterOptions options;
    options.SetPreserveAllTensors(chosen.count("preserve_all_tensors"));
    options.SetEnsureDynamicTensorsAreReleased(chosen.count("release_dynamic_tensors"));
    if (chosen.count("dynamic_large_tensors")) options.OptimizeMemoryForLargeTensors(kLargeBytes);
    const auto& resolver = chosen.count("XNNPACK") ? with_delegates : alone;
    std::unique_ptr<tflite::Interpreter> interpreter;
    if (!model_ ||
        tflite::InterpreterBuilder(*model_, resolver, &options)(&interpreter, 1) != kTfLiteOk ||
        interpreter->AllocateTensors() != kTfLiteOk) {
      return nullptr;
    }
    return interpreter;
  }

  absl::Status Refusal() const { return errors_.Refusal(); }

 private:
  ErrorLog errors_;
  std::vector<char> bytes_;
  std::unique_ptr<tflite::FlatBufferModel> model_;
};

// Each type's number in types.proto, and the width of its words.
std::pair<int, int> WireType(TfLiteType type) {
  static const std::map<std::string, std::pair<int, int>> types = {
      {"FLOAT32", {1, 4}}, {"FLOAT64", {2, 8}},     {"INT32", {3, 4}},     {"UINT8", {4, 1}},
      {"INT16", {5, 2}},   {"INT8", {6, 1}},        {"STRING", {7, 0}},    {"COMPLEX64", {8, 4}},
      {"INT64", {9, 8}},   {"BOOL", {10, 1}},       {"BFLOAT16", {14, 2}}, {"UINT16", {17, 2}},
      {"UINT32", {22, 4}}, {"COMPLEX128", {18, 8}}, {"FLOAT16", {19, 2}},  {"UINT64", {23, 8}}};
  return types.at(TfLiteTypeGetName(type));
}

void Feed(const Message& request, const Json::Value& value, TfLiteTensor* tensor) {
  if (tensor->type == kTfLiteString) {
    tflite::DynamicBuffer strings;
    for (const Json::Value& string : value["strings"]) {
      strings.AddString(request.Bytes(string).data(), request.Bytes(string).size());
    }
    strings.WriteToTensor(tensor, nullptr);
    return;
  }
  const std::string native = request.NativeBytes(value);
  if (native.size() != tensor->bytes) throw std::runtime_error("words do not fit the input");
  native.copy(tensor->data.raw, native.size());
}

// An output that a kernel leaves unwritten must not show an earlier answer, or differ between runs.
void MarkUnwritten(TfLiteTensor* output) {
  if (output->allocation_type == kTfLiteArenaRw && output->data.raw) {
    std::memset(output->data.raw, kUnwritten, output->bytes);
  }
}

Json::Value AddTensor(Message& reply, const TfLiteTensor* tensor) {
  const auto [dtype, width] = WireType(tensor->type);
  Json::Value value;
  if (tensor->type == kTfLiteString) {
    value["strings"] = Json::arrayValue;
    for (int i = 0; i < tflite::GetStringCount(tensor); ++i) {
      const tflite::StringRef string = tflite::GetString(tensor, i);
      value["strings"].append(reply.AddBytes(std::string_view(string.str, string.len)));
    }
  } else {
    value = reply.AddWords({tensor->data.raw, tensor->bytes}, width);
  }
  value["dtype"] = dtype;
  value["shape"] = Json::arrayValue;
  for (int i = 0; i < tensor->dims->size; ++i) value["shape"].append(tensor->dims->data[i]);
  return value;
}

bool Invoke(tflite::Interpreter& interpreter, const Message& request, const Json::Value& feeds) {
  for (int output : interpreter.outputs()) MarkUnwritten(interpreter.tensor(output));
  for (Json::ArrayIndex i = 0; i < feeds.size(); ++i) {
    Feed(request, feeds[i], interpreter.input_tensor(i));
  }
  return interpreter.Invoke() == kTfLiteOk;
}

bool Resize(tflite::Interpreter& interpreter, const Json::Value& feeds) {
  for (Json::ArrayIndex i = 0; i < feeds.size(); ++i) {
    std::vector<int> shape;
    for (const Json::Value& size : feeds[i]["shape"]) shape.push_back(size.asInt());
    if (!TfLiteIntArrayEqualsArray(interpreter.input_tensor(i)->dims, shape.size(), shape.data()) &&
        interpreter.ResizeInputTensorStrict(interpreter.inputs()[i], shape) != kTfLiteOk) {
      return false;
    }
  }
  return interpreter.AllocateTensors() == kTfLiteOk;
}

void AddOutputs(Message& reply, const tflite::Interpreter& interpreter) {
  for (int output : interpreter.outputs()) {
    reply["tensors"].append(AddTensor(reply, interpreter.tensor(output)));
  }
}

XARCH_OPERATION(run_tflite) {
  const LoadedModel model("BuildFromFile");
  std::set<std::string> options;
  for (const Json::Value& option : request["options"]) options.insert(option.asString());
  reply["tensors"] = Json::arrayValue;
  for (const Json::Value& runs : request["runs"]) {
    const auto interpreter = model.NewInterpreter(options);
    if (!interpreter) return model.Refusal();
    for (int run = 0; run < runs.asInt(); ++run) {
      if (!Invoke(*interpreter, request, request["feeds"])) return model.Refusal();
    }
    AddOutputs(reply, *interpreter);
    for (const Json::Value& feeds : request["later_feeds"]) {
      if (!Resize(*interpreter, feeds) || !Invoke(*interpreter, request, feeds)) {
        return model.Refusal();
      }
      AddOutputs(reply, *interpreter);
    }
  }
  return absl::OkStatus();
}

XARCH_OPERATION(load_tflite) {
  const LoadedModel model(request["way"].asString());
  reply["buffers"] = Json::arrayValue;
  for (int count = 0; count < request["interpreters"].asInt(); ++count) {
    const auto interpreter = model.NewInterpreter({});
    if (!interpreter) return model.Refusal();
    for (const Json::Value& place : request["tensors"]) {
      const TfLiteTensor* tensor =
          interpreter->subgraph(place["subgraph"].asInt())->tensor(place["tensor"].asInt());
      const std::string_view bytes(tensor->data.raw, tensor->data.raw ? tensor->bytes : 0);
      const std::string_view words = bytes.substr(0, place["words_size"].asUInt());
      Json::Value content = reply.AddWords(words, place["width"].asInt());
      content["text"] = reply.AddBytes(bytes.substr(words.size()));
      reply["buffers"].append(content);
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace xarch
