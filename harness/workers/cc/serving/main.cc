// Serves requests until the host closes standard input. Reports what it saw; never judges.
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "probes.h"
#include "red_zone.h"
#include "wire.h"

namespace xarch {
namespace {

namespace fs = std::filesystem;

// Each request runs in a fresh folder, so that no stale file can stand in for a write.
class ScratchFolder {
 public:
  ScratchFolder() : path_(fs::temp_directory_path() / "request-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
    fs::current_path(path_);
  }
  ~ScratchFolder() {
    std::error_code ignored;
    fs::current_path("/", ignored);
    fs::remove_all(path_, ignored);
  }

 private:
  std::string path_;
};

void PlaceFiles(const Message& request) {
  for (const std::string& name : request["files"].getMemberNames()) {
    fs::create_directories(fs::absolute(name).parent_path());
    std::ofstream file(name, std::ios::binary);
    file << request.Bytes(request["files"][name]) << std::flush;
    if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + name);
  }
}

void CollectNewFiles(const Message& request, Message& reply) {
  reply["files"] = Json::objectValue;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(".")) {
    const std::string name = entry.path().lexically_normal();
    if (!entry.is_regular_file() || request["files"].isMember(name)) continue;
    std::string content(entry.file_size(), '\0');
    std::ifstream(name, std::ios::binary).read(content.data(), content.size());
    reply["files"][name] = reply.AddBytes(content);
  }
}

Message Hello() {
  Message hello;
  utsname system;
  uname(&system);
  const uint32_t probe = 0x01020304;
  hello["subject"] = kSubject;
  hello["tensorflow"] = kVersion;
  hello["machine"] = system.machine;
  hello["probe"] = hello.AddBytes({reinterpret_cast<const char*>(&probe), sizeof probe});
  for (const auto& [name, operation] : Operations()) hello["operations"].append(name);
  return hello;
}

Message Answer(const Message& request) {
  Message reply;
  reply.number = request.number;
  try {
    const auto operation = Operations().find(request["operation"].asString());
    if (operation == Operations().end()) throw std::runtime_error("unknown operation");
    const ScratchFolder folder;
    PlaceFiles(request);
    const absl::Status status = operation->second(request, reply);
    if (!status.ok()) reply["refused"] = status.ToString(absl::StatusToStringMode::kWithNoExtraData);
    CollectNewFiles(request, reply);
  } catch (const std::exception& error) {
    reply["broken"] = error.what();
  }
  if (const std::string overrun = TakeOverrun(); !overrun.empty()) reply["overrun"] = overrun;
  for (const std::string& probe : TakeProbesMet()) reply["ran"].append(probe);
  return reply;
}

}  // namespace
}  // namespace xarch

int main() {
  // Frames get a descriptor of their own, which TensorFlow's printing cannot reach.
  const int frames = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  try {
    xarch::WriteFrame(frames, xarch::Hello());
    xarch::TakeProbesMet();  // No cell has judged what ran so far.
    for (xarch::Message request; xarch::ReadFrame(STDIN_FILENO, &request);) {
      xarch::WriteFrame(frames, xarch::Answer(request));
    }
  } catch (const std::exception& error) {
    std::cerr << "worker: " << error.what() << std::endl;
    _exit(2);
  }
  _exit(0);
}
