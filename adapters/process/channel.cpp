#include "adapters/process/channel.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "core/base/input_limits.hpp"

namespace spillway {
namespace {

using Length = std::uint32_t;

constexpr std::size_t call_bytes = 32 * limits::mib;
constexpr Millis poll_max = std::chrono::hours{1};

bool wait_for(int socket, short events, Deadline deadline) {
  pollfd watched{.fd = socket, .events = events};
  while (true) {
    const auto left = std::chrono::ceil<Millis>(deadline - Deadline::clock::now());
    const auto wait = std::clamp(left, Millis{0}, poll_max);
    if (poll(&watched, 1, static_cast<int>(wait.count())) > 0) return true;
    if (wait == Millis{0}) return false;
  }
}

// Repeats `step`, a send or a receive of what follows an offset, until `size` bytes have moved.
template <class Step>
Result<void> transfer(int socket, short events, std::size_t size, Deadline deadline, Step step) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = step(done);
    if (count > 0) {
      done += static_cast<std::size_t>(count);
    } else if (count == 0 || errno != EAGAIN) {
      return fail(Reason::unavailable, "ended");
    } else if (!wait_for(socket, events, deadline)) {
      return fail(Reason::unavailable, "gave no answer in time");
    }
  }
  return {};
}

Result<std::string> receive(int socket, std::size_t size, Deadline deadline) {
  std::string text(size, '\0');
  const auto moved = transfer(socket, POLLIN, size, deadline, [&](std::size_t done) {
    return recv(socket, &text[done], size - done, MSG_DONTWAIT);
  });
  if (!moved) return fail(moved.error());
  return text;
}

template <class Respond>
bool answer_with(Respond respond) {
  const auto name = receive_frame(channel_fd, limits::label_bytes, Deadline::max());
  if (!name) return false;
  const auto argument = receive_frame(channel_fd, call_bytes, Deadline::max());
  return argument && send_frame(channel_fd, respond(*name, *argument), Deadline::max());
}

}  // namespace

Result<void> send_frame(int socket, std::string_view text, Deadline deadline) {
  const auto length = static_cast<Length>(text.size());
  const std::string_view header{reinterpret_cast<const char*>(&length), sizeof length};
  const auto part_of = [](std::string_view whole, std::size_t from) {
    whole.remove_prefix(std::min(from, whole.size()));
    return iovec{const_cast<char*>(whole.data()), whole.size()};
  };
  return transfer(socket, POLLOUT, header.size() + text.size(), deadline, [&](std::size_t done) {
    std::array parts{part_of(header, done), part_of(text, done - std::min(done, header.size()))};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

Result<std::string> receive_frame(int socket, std::size_t bytes_max, Deadline deadline) {
  const auto header = receive(socket, sizeof(Length), deadline);
  if (!header) return fail(header.error());
  Length length = 0;
  std::memcpy(&length, header->data(), sizeof length);
  if (length > bytes_max) {
    return fail(Reason::unavailable,
                fmt::format("sent {} bytes, over the limit of {}", length, bytes_max));
  }
  return receive(socket, length, deadline);
}

bool has_input(int socket, Deadline deadline) { return wait_for(socket, POLLIN, deadline); }

bool Service::answer_next() const {
  return answer_with([&](const std::string& name, std::string_view argument) {
    const auto handler = handlers_.find(name);
    if (handler != handlers_.end()) return handler->second(argument);
    return to_json(Outcome<void>{
        .error = Error{Reason::internal, fmt::format("there is no call named {}", name),
                       "install the daemon and the worker of one release, and restart"}});
  });
}

void refuse_service(const Error& error) {
  answer_with(
      [&](std::string_view, std::string_view) { return to_json(Outcome<void>{.error = error}); });
}

}  // namespace spillway
