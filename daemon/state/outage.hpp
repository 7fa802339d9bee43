// A part that is failing: when to try it again, and one log line at each end of the trouble.
#pragma once

#include <optional>
#include <string>

#include "core/base/time.hpp"

namespace spillway {

class Outage {
 public:
  // `what` reads as a subject, such as "Slurm". Trouble that returns within `hush` is not logged.
  Outage(std::string what, Millis pause_max, Millis hush = {})
      : what_(std::move(what)), pause_max_(pause_max), hush_(hush) {}

  void failed(const Error& error, Ticks now);
  void recovered(Ticks now);

  [[nodiscard]] bool active() const { return error_.has_value(); }
  [[nodiscard]] bool may_try(Ticks now) const { return !active() || now >= retry_at_; }
  [[nodiscard]] Ticks retry_at() const { return retry_at_; }
  [[nodiscard]] const Error& error() const { return *error_; }
  [[nodiscard]] std::string problem() const;

 private:
  std::string what_;
  Millis pause_max_;
  Millis hush_;
  std::optional<Error> error_;
  Millis pause_{};
  Ticks retry_at_{};
  Ticks since_{};
  std::optional<Ticks> logged_at_;
  bool logged_ = false;
};

}  // namespace spillway
