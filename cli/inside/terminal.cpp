#include "cli/inside/terminal.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <csignal>
#include <mutex>

#include "adapters/tunnel/sockets.hpp"
#include "core/base/input_limits.hpp"

namespace spillway::cli {
namespace {

struct UsualMode {
  std::mutex mutex;
  std::optional<termios> mode;
};

UsualMode& usual_mode() {
  static UsualMode usual;
  return usual;
}

// Another process may have made the descriptor not block.
bool can_go_on(int fd, short event) {
  pollfd watched{fd, event, 0};
  return errno == EINTR || (errno == EAGAIN && poll(&watched, 1, -1) != 0);
}

// Returns the error of a write, or 0.
int copy(int from, int to) {
  std::string buffer(limits::frame_bytes, '\0');
  while (true) {
    const ssize_t size = read(from, buffer.data(), buffer.size());
    if (size == 0 || (size < 0 && !can_go_on(from, POLLIN))) return 0;
    for (ssize_t done = 0; done < size;) {
      const ssize_t count = write(to, buffer.data() + done, static_cast<std::size_t>(size - done));
      if (count < 0 && !can_go_on(to, POLLOUT)) return errno;
      done += std::max<ssize_t>(count, 0);
    }
  }
}

}  // namespace

bool is_on_terminal() { return isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1; }

Window own_window() {
  winsize size{};
  ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
  return {size.ws_row, size.ws_col};
}

RawTerminal::RawTerminal() {
  const std::scoped_lock lock(usual_mode().mutex);
  termios mode{};
  if (tcgetattr(STDIN_FILENO, &mode) != 0) return;
  usual_mode().mode = mode;
  cfmakeraw(&mode);
  tcsetattr(STDIN_FILENO, TCSADRAIN, &mode);
}

void RawTerminal::restore() {
  const std::scoped_lock lock(usual_mode().mutex);
  if (const auto mode = std::exchange(usual_mode().mode, std::nullopt))
    tcsetattr(STDIN_FILENO, TCSADRAIN, &*mode);
}

Fd standard_input() {
  std::signal(SIGTTIN, SIG_IGN);  // In a shell's background its input has then just ended.
  auto [ours, theirs] = socket_pair();
  std::thread{[to = std::move(theirs)] { copy(STDIN_FILENO, to.get()); }}.detach();
  return std::move(ours);
}

StandardOutput::StandardOutput(int fd) {
  auto [ours, theirs] = socket_pair();
  socket_ = std::move(ours);
  copying_ = std::jthread{[this, fd, from = std::move(theirs)]() mutable {
    error_ = copy(from.get(), fd);
    from = {};
  }};
}

Result<void> StandardOutput::finish() {
  copying_.join();
  errno = error_;
  if (errno == 0 || errno == EPIPE) return {};
  return fail(Reason::unavailable, "cannot write the command's output: " + errno_text());
}

}  // namespace spillway::cli
