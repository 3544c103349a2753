// TFLite's tests name this writer to dump their models, which they do only if a flag asks.
#pragma once

#include "tensorflow/lite/core/interpreter.h"

namespace tflite {

struct ModelWriter {
  explicit ModelWriter(Interpreter*) {}
  TfLiteStatus GetBuffer(std::unique_ptr<uint8_t[]>*, size_t*) { return kTfLiteError; }
};

}  // namespace tflite
