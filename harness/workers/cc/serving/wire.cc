#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "wire.h"

namespace xarch {
namespace {

constexpr std::string_view kMagic = "XAR1";
constexpr size_t kPrefixSize = 16;
constexpr uint64_t kMaxFrameSize = uint64_t{1} << 30;

// Integers cross most significant digit first and are rebuilt by arithmetic, so no
// code here depends on, or could make up for, the byte order of this CPU.
template <typename Word>
Word ParseInteger(const char* digits) {
  uint64_t word = 0;
  for (size_t i = 0; i < sizeof(Word); ++i) word = word << 8 | static_cast<uint8_t>(digits[i]);
  return static_cast<Word>(word);
}

template <typename Word>
void FormatInteger(Word word, char* digits) {
  for (size_t i = 0; i < sizeof(Word); ++i) digits[i] = word >> (8 * (sizeof(Word) - 1 - i));
}

template <typename Visitor>
void WithWordType(int width, Visitor visit) {
  switch (width) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    case 8: return visit(uint64_t{});
  }
  throw std::runtime_error("no integer is " + std::to_string(width) + " bytes wide");
}

std::string ReadUpTo(int descriptor, size_t size) {
  std::string bytes(size, '\0');
  size_t filled = 0;
  while (filled < size) {
    const ssize_t count = read(descriptor, bytes.data() + filled, size - filled);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

void WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw std::runtime_error("the host has gone");
    bytes.remove_prefix(count);
  }
}

}  // namespace

std::string_view Message::Bytes(const Json::Value& reference) const {
  const Json::Value& span = reference["$"];
  const uint64_t start = span[0].asUInt64(), size = span[1].asUInt64();
  if (span.size() != 2 || start > blob.size() || size > blob.size() - start) {
    throw std::runtime_error("a byte string lies outside its frame");
  }
  return std::string_view(blob).substr(start, size);
}

Json::Value Message::AddBytes(std::string_view bytes) {
  Json::Value reference;
  reference["$"].append(Json::UInt64{blob.size()});
  reference["$"].append(Json::UInt64{bytes.size()});
  blob.append(bytes);
  return reference;
}

std::string Message::NativeBytes(const Json::Value& value) const {
  const std::string_view digits = Bytes(value["words"]);
  std::string native(digits.size(), '\0');
  WithWordType(value["width"].asInt(), [&](auto word) {
    for (size_t at = 0; at + sizeof word <= digits.size(); at += sizeof word) {
      word = ParseInteger<decltype(word)>(&digits[at]);
      std::memcpy(&native[at], &word, sizeof word);
    }
  });
  return native;
}

Json::Value Message::AddWords(std::string_view native, int width) {
  std::string digits(native.size(), '\0');
  WithWordType(width, [&](auto word) {
    for (size_t at = 0; at + sizeof word <= native.size(); at += sizeof word) {
      std::memcpy(&word, &native[at], sizeof word);
      FormatInteger(word, &digits[at]);
    }
  });
  Json::Value value;
  value["width"] = width;
  value["words"] = AddBytes(digits);
  return value;
}

bool ReadFrame(int descriptor, Message* message) {
  const std::string prefix = ReadUpTo(descriptor, kPrefixSize);
  if (prefix.empty()) return false;
  if (prefix.size() < kPrefixSize || prefix.compare(0, kMagic.size(), kMagic) != 0) {
    throw std::runtime_error("not a frame");
  }
  message->number = ParseInteger<uint32_t>(&prefix[4]);
  const uint64_t text_size = ParseInteger<uint32_t>(&prefix[8]);
  const uint64_t blob_size = ParseInteger<uint32_t>(&prefix[12]);
  if (text_size + blob_size > kMaxFrameSize) throw std::runtime_error("oversized frame");
  const std::string text = ReadUpTo(descriptor, text_size);
  message->blob = ReadUpTo(descriptor, blob_size);
  if (text.size() < text_size || message->blob.size() < blob_size) {
    throw std::runtime_error("the frame is cut short");
  }
  static const std::unique_ptr<Json::CharReader> reader(Json::CharReaderBuilder().newCharReader());
  if (!reader->parse(text.data(), text.data() + text.size(), &message->body, nullptr) ||
      !message->body.isObject()) {
    throw std::runtime_error("the frame holds no JSON object");
  }
  return true;
}

void WriteFrame(int descriptor, const Message& message) {
  const std::string text = Json::FastWriter().write(message.body);
  std::string prefix(kMagic);
  prefix.resize(kPrefixSize);
  FormatInteger<uint32_t>(message.number, &prefix[4]);
  FormatInteger<uint32_t>(text.size(), &prefix[8]);
  FormatInteger<uint32_t>(message.blob.size(), &prefix[12]);
  WriteAll(descriptor, prefix + text);
  WriteAll(descriptor, message.blob);
}

std::map<std::string, Operation>& Operations() {
  static std::map<std::string, Operation> operations;
  return operations;
}

}  // namespace xarch
