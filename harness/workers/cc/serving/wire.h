// The worker's side of the protocol that docs/protocol.md describes.
#pragma once

#include <json/json.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace xarch {

// Each worker defines these, for its handshake.
extern const char kSubject[], kVersion[];

// A JSON document and the byte strings that it points into.
struct Message {
  uint32_t number = 0;
  Json::Value body{Json::objectValue};
  std::string blob;

  const Json::Value& operator[](const char* key) const { return body[key]; }
  Json::Value& operator[](const char* key) { return body[key]; }

  std::string_view Bytes(const Json::Value& reference) const;
  Json::Value AddBytes(std::string_view bytes);
  // Stores each of the integers in `value` as this CPU holds one.
  std::string NativeBytes(const Json::Value& value) const;
  Json::Value AddWords(std::string_view native, int width);
};

// False at a clean end of input. Throws on a frame that is damaged.
bool ReadFrame(int descriptor, Message* message);
void WriteFrame(int descriptor, const Message& message);

// A status that is not OK is TensorFlow's refusal. Our own faults are exceptions.
using Operation = absl::Status (*)(const Message& request, Message& reply);
std::map<std::string, Operation>& Operations();

#define XARCH_OPERATION(name)                                                  \
  absl::Status name(const Message& request, Message& reply);             \
  const bool name##_registered = Operations().emplace(#name, name).second;     \
  absl::Status name(const Message& request, Message& reply)

}  // namespace xarch

// Include this header last: what follows it is our own code, as own_faults.cc tells by its address.
#pragma clang section text = "xarch_own"
