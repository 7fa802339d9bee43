// This process's own terminal and standard streams.
#pragma once

#include <thread>

#include "adapters/files/files.hpp"
#include "core/transfer/frames.hpp"

namespace spillway::cli {

bool is_on_terminal();  // With both its input and its output.
Window own_window();

// While it lives, each key goes through as it is typed, Ctrl-C too.
class RawTerminal {
 public:
  RawTerminal();
  RawTerminal(const RawTerminal&) = delete;
  ~RawTerminal() { restore(); }

  static void restore();  // For a process that ends at once, from any thread.
};

// Standard streams are shared with other processes, and so must go on blocking. Threads therefore
// copy between them and sockets of our own.
Fd standard_input();

class StandardOutput {
 public:
  explicit StandardOutput(int fd);

  Fd take_socket() { return std::move(socket_); }
  // Once that has been closed, it waits until all is written. A reader that has left is no error.
  Result<void> finish();

 private:
  int error_ = 0;
  std::jthread copying_;
  Fd socket_;
};

}  // namespace spillway::cli
