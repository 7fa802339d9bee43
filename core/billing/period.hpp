// A billing period: a month in UTC, written "2026-03". Such texts sort by time.
#pragma once

#include <string>
#include <string_view>

#include "core/base/time.hpp"

namespace spillway {

inline std::string period_at(Timestamp time) { return to_rfc3339(time).substr(0, 7); }

Result<Timestamp> start_of_period(std::string_view period);

// For a period that `start_of_period` takes.
Timestamp end_of_period(std::string_view period);
inline std::string period_after(std::string_view period) {
  return period_at(end_of_period(period));
}

// The time, or the nearest one that the period has.
Timestamp within_period(Timestamp time, std::string_view period);

struct Periods {
  std::string first = "0";
  std::string last = "9";
  [[nodiscard]] bool holds(std::string_view period) const {
    return first <= period && period <= last;
  }
};

// "2026-03" or "2026-01..2026-03". Empty text is all.
Result<Periods> parse_periods(std::string_view text);

}  // namespace spillway
