// What the runtime says of itself.
#include "tensorflow/core/public/version.h"
#include "tensorflow/core/util/tensor_bundle/byte_swap_tensor.h"
#if __has_include("tensorflow/core/public/release_version.h")
#include "tensorflow/core/public/release_version.h"
#endif
#include "serving/wire.h"

namespace xarch {

const char kSubject[] = "cc", kVersion[] = TF_VERSION_STRING;

namespace {

XARCH_OPERATION(swappable_dtypes) {
  reply["dtypes"] = Json::arrayValue;
  for (int dtype = 1; dtype < tensorflow::kDataTypeRefOffset; ++dtype) {
    if (tensorflow::IsByteSwappable(static_cast<tensorflow::DataType>(dtype))) {
      reply["dtypes"].append(dtype);
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace xarch
