#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace spillway {

using Seconds = std::chrono::seconds;
using Millis = std::chrono::milliseconds;

// UTC, in whole seconds as Slurm keeps it.
using Timestamp = std::chrono::sys_seconds;

// A reading of a clock that never steps. It means nothing to another process.
using Ticks = Millis;

inline Timestamp from_unix(std::int64_t seconds) { return Timestamp{Seconds{seconds}}; }
inline std::int64_t to_unix(Timestamp time) { return time.time_since_epoch().count(); }

// "2026-03-01T00:00:00Z", the only form that we write and read.
std::string to_rfc3339(Timestamp time);
Result<Timestamp> parse_rfc3339(std::string_view text);

Timestamp start_of_week(Timestamp time);  // On Monday.
Timestamp start_of_month(Timestamp time);
Timestamp start_of_next_month(Timestamp time);

// As Slurm shows it: "00:05:00" or "2-12:00:00".
std::string format_duration(Seconds duration);

// Reads a number with a unit: "90s", "5m", "12h" or "7d".
Result<Seconds> parse_duration(std::string_view text);

class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Timestamp now() const = 0;
  [[nodiscard]] virtual Ticks ticks() const = 0;
};

}  // namespace spillway
