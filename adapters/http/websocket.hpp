// A WebSocket as a stream of bytes, whatever messages they come in.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

namespace spillway::http {

// For the thread of its server. One read and one write may be under way at a time.
class WebSocket {
 public:
  virtual ~WebSocket() = default;

  // The bytes last until the next read. None means that it has ended.
  virtual void read(std::function<void(std::string_view bytes)> take) = 0;
  // The bytes must last until it is done.
  virtual void write(std::string_view bytes, std::function<void(bool is_sent)> done) = 0;
  // The other end is told as much of the reason as fits.
  virtual void close(std::string_view reason) = 0;
  [[nodiscard]] virtual std::string their_reason() const = 0;
};

// A client's.
class Carrier {
 public:
  virtual ~Carrier() = default;

  // Passes bytes both ways between the server and this socket until either ends or falls silent, or
  // `*abort` is set. It blocks, and returns why the server closed, if it said.
  virtual std::string carry(int socket, const std::atomic<bool>* abort) = 0;
};

}  // namespace spillway::http
