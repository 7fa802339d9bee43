#include "core/base/time.hpp"

#include <fmt/compile.h>

#include <ctime>

#include "core/base/text.hpp"

namespace spillway {
namespace {

namespace chrono = std::chrono;

chrono::year_month month_of(Timestamp time) {
  const chrono::year_month_day day{chrono::floor<chrono::days>(time)};
  return day.year() / day.month();
}

}  // namespace

std::string to_rfc3339(Timestamp time) {
  const std::time_t seconds = to_unix(time);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format(FMT_COMPILE("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z"), parts.tm_year + 1900,
                     parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
}

Result<Timestamp> parse_rfc3339(std::string_view text) {
  std::tm parts{};
  const std::string terminated{text.substr(0, 32)};
  if (strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%SZ", &parts) != nullptr) {
    const Timestamp time = from_unix(timegm(&parts));
    if (to_rfc3339(time) == text) return time;  // strptime takes 30 February.
  }
  return fail(Reason::invalid, fmt::format("{} is not a time in UTC", in_quotes(text)),
              "write it as 2026-03-01T12:00:00Z");
}

Timestamp start_of_week(Timestamp time) {
  const auto day = chrono::floor<chrono::days>(time);
  return day - (chrono::weekday{day} - chrono::Monday);
}

Timestamp start_of_month(Timestamp time) { return chrono::sys_days{month_of(time) / 1}; }

Timestamp start_of_next_month(Timestamp time) {
  return chrono::sys_days{(month_of(time) + chrono::months{1}) / 1};
}

std::string format_duration(Seconds duration) {
  const auto days = chrono::floor<chrono::days>(duration);
  const chrono::hh_mm_ss rest{duration - days};
  return fmt::format("{}{:02}:{:02}:{:02}",
                     days.count() > 0 ? fmt::format("{}-", days.count()) : "", rest.hours().count(),
                     rest.minutes().count(), rest.seconds().count());
}

Result<Seconds> parse_duration(std::string_view text) {
  constexpr std::string_view units = "smhd";
  constexpr std::array<std::int64_t, 4> unit_seconds{1, 60, 3600, 86400};
  constexpr std::int64_t seconds_max = std::int64_t{3660} * 86400;
  if (text.size() > 1) {
    const std::size_t unit = units.find(lower_case(text.substr(text.size() - 1)));
    const auto count = parse_integer(text.substr(0, text.size() - 1));
    if (unit != std::string_view::npos && count && *count >= 0 &&
        *count <= seconds_max / unit_seconds.at(unit)) {
      return Seconds{*count * unit_seconds.at(unit)};
    }
  }
  return fail(Reason::invalid, fmt::format("{} is not a duration", in_quotes(text)),
              "write a whole number and a unit, such as 90s, 5m, 12h or 7d, up to ten years");
}

}  // namespace spillway
