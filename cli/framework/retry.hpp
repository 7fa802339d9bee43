// Calls that are made again and again: through an outage, or as long polls.
#pragma once

#include <chrono>
#include <optional>

#include "core/base/error.hpp"
#include "core/base/time.hpp"

namespace spillway::cli {

// Repeats calls while the ledger is unavailable, and says so once.
class Retry {
 public:
  // For a command that should end promptly.
  static Retry brief() { return {Seconds{5}, Seconds{5}}; }
  // For a command that waits anyway. It gives up sooner on a ledger that has never answered.
  static Retry lasting() { return {Seconds{60}, std::chrono::hours{1}}; }

  Retry(Millis first_outage_max, Millis outage_max)
      : first_outage_max_(first_outage_max), outage_max_(outage_max) {}

  template <class Call>
  auto operator()(const Call& call) {
    auto result = call();
    while (!result && pause_after(result.error())) result = call();
    if (result) answered();
    return result;
  }

 private:
  bool pause_after(const Error& error);
  void answered();

  Millis first_outage_max_;
  Millis outage_max_;
  std::optional<std::chrono::steady_clock::time_point> down_since_;
  bool reached_ = false;
  bool told_ = false;
};

// Keeps a loop of long polls from spinning when the ledger answers them at once.
class Pace {
 public:
  void wait();

 private:
  std::chrono::steady_clock::time_point next_;
};

}  // namespace spillway::cli
