// Shows on standard error how far a transfer has got: in one line that changes on a terminal, and
// elsewhere in a new line now and then. A quick transfer shows nothing.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace spillway::cli {

class Progress {
 public:
  Progress(std::string doing, bool quiet);
  Progress(const Progress&) = delete;
  ~Progress();

  void expect(std::int64_t bytes) { total_ += bytes; }
  void add(std::int64_t bytes);

  // Makes way for another message.
  void clear();

 private:
  using Time = std::chrono::steady_clock::time_point;

  std::string doing_;
  bool quiet_;
  bool on_terminal_;
  bool line_open_ = false;
  std::int64_t done_ = 0;
  std::int64_t total_ = 0;
  Time began_;
  Time next_;
};

}  // namespace spillway::cli
