// Bazel generates a text parser here, for the default values in op definitions.
#pragma once

#include <google/protobuf/text_format.h>

#include "absl/strings/str_replace.h"
#include "tensorflow/core/framework/attr_value.pb.h"

namespace tensorflow {

inline bool ProtoParseFromString(const std::string& text, AttrValue* value) {
  // That parser takes a line break inside quotes, as PrintV2 has.
  const std::string one_line = absl::StrReplaceAll(text, {{"\n", "\\n"}});
  return google::protobuf::TextFormat::ParseFromString(one_line, value);
}

inline const char* EnumName_DataType(DataType dtype) { return DataType_Name(dtype).c_str(); }

}  // namespace tensorflow
