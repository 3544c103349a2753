// What `flatc --cpp --gen-mutable --gen-object-api` does, given a schema, a folder and a name.
#include <iostream>
#include <string>

#include "../src/idl_gen_cpp.h"  // Beside FlatBuffers' include folder.
#include "flatbuffers/idl.h"
#include "flatbuffers/util.h"

int main(int, char** arguments) {
  flatbuffers::IDLOptions options;
  options.lang_to_generate = flatbuffers::IDLOptions::kCpp;
  options.mutable_buffer = options.generate_object_based_api = true;
#if FLATBUFFERS_VERSION_MAJOR >= 25
  flatbuffers::RealFileSaver saver;
  options.file_saver = &saver;
#endif
  flatbuffers::Parser parser(options);
  std::string schema;
  if (!flatbuffers::LoadFile(arguments[1], false, &schema) || !parser.Parse(schema.c_str())) {
    std::cerr << "cannot read " << arguments[1] << ": " << parser.error_ << std::endl;
    return 1;
  }
  return flatbuffers::NewCppCodeGenerator()->GenerateCode(parser, arguments[2], arguments[3]);
}
