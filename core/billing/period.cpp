#include "core/billing/period.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace spillway {

Result<Timestamp> start_of_period(std::string_view period) {
  const auto start = parse_rfc3339(fmt::format("{}-01T00:00:00Z", period.substr(0, 16)));
  if (start && period.size() == 7) return start;
  return fail(Reason::invalid, fmt::format("{} is not a month", in_quotes(period)),
              "write it as 2026-03");
}

Timestamp end_of_period(std::string_view period) {
  return start_of_next_month(start_of_period(period).value());
}

Timestamp within_period(Timestamp time, std::string_view period) {
  const auto start = start_of_period(period);
  return start ? std::clamp(time, *start, start_of_next_month(*start) - Seconds{1}) : time;
}

Result<Periods> parse_periods(std::string_view text) {
  if (text.empty()) return Periods{};
  const std::size_t dots = text.find("..");
  Periods periods{std::string{text.substr(0, dots)},
                  std::string{dots == std::string_view::npos ? text : text.substr(dots + 2)}};
  for (const std::string& end : {periods.first, periods.last}) {
    if (const auto start = start_of_period(end); !start) return fail(start.error());
  }
  if (periods.first <= periods.last) return periods;
  return fail(Reason::invalid, fmt::format("{} ends before it starts", in_quotes(text)),
              "write it as 2026-01..2026-03");
}

}  // namespace spillway
