// Bazel generates a text parser here, for the default values in op definitions.
#pragma once

#include <google/protobuf/text_format.h>

#include "tensorflow/core/framework/attr_value.pb.h"

namespace tensorflow {

inline bool ProtoParseFromString(const std::string& text, AttrValue* value) {
  return google::protobuf::TextFormat::ParseFromString(text, value);
}

inline const char* EnumName_DataType(DataType dtype) { return DataType_Name(dtype).c_str(); }

}  // namespace tensorflow
