// What travels in a stream between a tenant and its job. Each direction is the cipher's header and
// then frames: a length in four bytes, and a sealed message of a kind, a channel and a payload.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/crypto/stream_cipher.hpp"

namespace spillway {

enum class FrameKind : std::uint8_t {
  ping = 0,
  // Of a channel.
  data = 1,
  credit = 2,  // So many more bytes may be sent, in decimal digits.
  end = 3,     // No more data follows.
  refuse = 4,  // No more data is taken. The payload may say why.
  // From the tenant.
  start = 5,    // A `Program`.
  connect = 6,  // The channel, to the port in the payload.
  resize = 7,   // A `Window`.
  interrupt = 8,
  // From the job.
  exit = 9,    // The status, once all output has been sent.
  error = 10,  // An `Error`, with which the stream ends.
};

using Channel = std::uint32_t;
inline constexpr Channel main_channel = 0;  // A program's input and output.
inline constexpr Channel error_channel = 1;

struct Frame {
  FrameKind kind = FrameKind::ping;
  Channel channel = 0;
  std::string_view payload;
};

struct Window {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};
void describe(Json& json, Window& window);

struct Program {
  std::vector<Bytes> words;      // Empty for a shell.
  std::optional<Window> window;  // With it, the program gets a terminal.
  std::string terminal_type;
};
void describe(Json& json, Program& program);

class FrameWriter {
 public:
  // `wire` takes all that is to be sent, and must outlive the writer.
  FrameWriter(const Bytes& key, std::string& wire)
      : wire_(wire), cipher_(StreamCipher::for_sending(key, wire)) {}

  void add(const Frame& frame);

 private:
  std::string& wire_;
  StreamCipher cipher_;
  std::string message_;
};

class FrameReader {
 public:
  explicit FrameReader(Bytes key) : key_(std::move(key)) {}

  void feed(std::string_view bytes);

  // Nothing until a whole frame has come. Its payload lasts until the next call.
  Result<std::optional<Frame>> next();

 private:
  Bytes key_;
  std::optional<StreamCipher> cipher_;
  std::string unread_;
  std::size_t read_to_ = 0;
  std::string message_;
};

}  // namespace spillway
