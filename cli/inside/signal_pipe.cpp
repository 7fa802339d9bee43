#include "cli/inside/signal_pipe.hpp"

#include <atomic>
#include <cerrno>

#include "adapters/tunnel/sockets.hpp"

namespace spillway::cli {
namespace {

std::atomic<int>& written_to() {
  static std::atomic<int> fd = -1;
  return fd;
}

extern "C" void note_signal(int number) {
  const int error = errno;
  const auto byte = static_cast<char>(number);
  [[maybe_unused]] const ssize_t written = write(written_to(), &byte, 1);
  errno = error;
}

}  // namespace

SignalPipe::SignalPipe(std::initializer_list<int> signals) {
  auto [caught, catching] = pipe_ends();
  caught_ = std::move(caught);
  catching_ = std::move(catching);
  for (const Fd* end : {&caught_, &catching_}) stop_blocking(end->get());
  written_to() = catching_.get();
  struct sigaction action{};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : signals) {
    sigaction(number, nullptr, &before_[number]);
    if (before_[number].sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
}

SignalPipe::~SignalPipe() {
  for (const auto& [number, action] : before_) sigaction(number, &action, nullptr);
}

std::optional<int> SignalPipe::next() const {
  char byte = 0;
  return read(caught_.get(), &byte, 1) == 1 ? std::optional<int>{byte} : std::nullopt;
}

}  // namespace spillway::cli
