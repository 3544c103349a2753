// protoc with the C++ generator alone, which is a third of the whole.
#include "google/protobuf/compiler/command_line_interface.h"
#include "google/protobuf/compiler/cpp/generator.h"

int main(int argc, char* argv[]) {
  google::protobuf::compiler::CommandLineInterface protoc;
  google::protobuf::compiler::cpp::CppGenerator generator;
  protoc.RegisterGenerator("--cpp_out", &generator, "Generate C++.");
  return protoc.Run(argc, argv);
}
