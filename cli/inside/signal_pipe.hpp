// Lets a loop that polls wait for signals too. Only one may exist at a time.
#pragma once

#include <csignal>
#include <initializer_list>
#include <map>
#include <optional>

#include "adapters/files/files.hpp"

namespace spillway::cli {

class SignalPipe {
 public:
  // One that the process ignores, as under nohup, stays so.
  explicit SignalPipe(std::initializer_list<int> signals);
  SignalPipe(const SignalPipe&) = delete;
  ~SignalPipe();

  [[nodiscard]] int fd() const { return caught_.get(); }
  [[nodiscard]] std::optional<int> next() const;

 private:
  Fd caught_;
  Fd catching_;
  std::map<int, struct sigaction> before_;
};

}  // namespace spillway::cli
