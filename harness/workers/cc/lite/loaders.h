// The functions of FlatBufferModel that load a model, by name.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "tensorflow/lite/core/model_builder.h"

namespace xarch {

struct ModelFile {
  const char* path;
  int descriptor;
  const char* bytes;
  size_t size;
};

using Loader = std::unique_ptr<tflite::FlatBufferModel> (*)(ModelFile, tflite::ErrorReporter*);

inline std::map<std::string, Loader>& Loaders() {
  static std::map<std::string, Loader> loaders;
  return loaders;
}

}  // namespace xarch

#define XARCH_LOADER(name, ...)                                                                \
  static const bool name##_registered = xarch::Loaders().emplace(#name, [](xarch::ModelFile file, \
      tflite::ErrorReporter* reporter) {                                                       \
    return tflite::FlatBufferModel::name(__VA_ARGS__, reporter);                               \
  }).second;
