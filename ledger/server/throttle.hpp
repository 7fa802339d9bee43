// Bounds each party's rate of calls. One that has been quiet may catch up on some minutes' worth.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "ledger/input_limits.hpp"

namespace spillway::ledger {

class Throttle {
 public:
  explicit Throttle(std::int64_t calls_per_second) : per_second_(calls_per_second) {}

  [[nodiscard]] std::int64_t per_second() const { return per_second_; }

  bool allows(const std::string& party, Ticks now) {
    const std::chrono::nanoseconds earliest = now - limits::call_burst;
    auto& used_until = used_until_.try_emplace(party, earliest).first->second;
    const auto next =
        std::max(used_until, earliest) + std::chrono::nanoseconds{Seconds{1}} / per_second_;
    if (next > now) return false;
    used_until = next;
    return true;
  }

 private:
  std::int64_t per_second_;
  std::map<std::string, std::chrono::nanoseconds> used_until_;
};

}  // namespace spillway::ledger
