#include "core/transfer/frames.hpp"

#include "core/base/input_limits.hpp"

namespace spillway {
namespace {

constexpr std::size_t number_bytes = 4;
constexpr std::size_t label_bytes = 1 + number_bytes;

void add_number(std::string& text, std::size_t number) {
  for (const int shift : {24, 16, 8, 0}) text += static_cast<char>(number >> shift);
}

std::uint32_t number_at(std::string_view text) {
  std::uint32_t number = 0;
  for (const char each : text.substr(0, number_bytes))
    number = number << 8U | static_cast<unsigned char>(each);
  return number;
}

std::unexpected<Error> tampered() {
  return fail(Reason::unauthenticated,
              "the stream was changed, repeated or cut on its way, so it is closed",
              "tell the ledger's admin and the site's operator");
}

}  // namespace

void describe(Json& json, Window& window) {
  json.field("rows", window.rows);
  json.field("columns", window.columns);
}

void describe(Json& json, Program& program) {
  json.field("words", program.words);
  json.sparse("window", program.window);
  json.sparse("terminal_type", program.terminal_type);
}

void FrameWriter::add(const Frame& frame) {
  message_ = static_cast<char>(frame.kind);
  add_number(message_, frame.channel);
  message_ += frame.payload;
  add_number(wire_, message_.size() + StreamCipher::added_bytes);
  cipher_.seal(message_, wire_);
}

void FrameReader::feed(std::string_view bytes) {
  unread_.erase(0, std::exchange(read_to_, 0));
  unread_ += bytes;
}

Result<std::optional<Frame>> FrameReader::next() {
  std::string_view rest = std::string_view{unread_}.substr(read_to_);
  if (!cipher_) {
    if (rest.size() < StreamCipher::header_bytes) return std::nullopt;
    cipher_ = StreamCipher::for_receiving(key_, rest);
    read_to_ += StreamCipher::header_bytes;
    rest.remove_prefix(StreamCipher::header_bytes);
  }
  if (rest.size() < number_bytes) return std::nullopt;
  const std::size_t size = number_at(rest);
  if (size > limits::frame_bytes + label_bytes + StreamCipher::added_bytes) return tampered();
  if (rest.size() < number_bytes + size) return std::nullopt;
  if (!cipher_->open(rest.substr(number_bytes, size), message_) || message_.size() < label_bytes)
    return tampered();
  read_to_ += number_bytes + size;
  const std::string_view message = message_;
  return Frame{static_cast<FrameKind>(message.front()), number_at(message.substr(1)),
               message.substr(label_bytes)};
}

}  // namespace spillway
