#include "config/hours.hpp"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <bitset>

#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr std::size_t days = 7;
constexpr std::size_t day_minutes = std::size_t{24} * 60;
constexpr std::size_t week_minutes = days * day_minutes;

std::optional<std::size_t> day_of(std::string_view word) {
  constexpr auto names =
      words("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday");
  const std::string start = lower_case(word);
  for (std::size_t day = 0; day < days; ++day) {
    if (start.size() >= 3 && names.at(day).starts_with(start)) return day;
  }
  return std::nullopt;
}

std::optional<std::bitset<days>> days_of(std::string_view list) {
  std::bitset<days> chosen;
  for (const std::string_view range : split_at(list, ',')) {
    const auto ends = split_at(trimmed(range), '-');
    if (ends.empty() || ends.size() > 2) return std::nullopt;
    const auto first = day_of(ends.front());
    const auto last = day_of(ends.back());
    if (!first || !last) return std::nullopt;
    for (std::size_t day = *first; day != *last; day = (day + 1) % days) chosen.set(day);
    chosen.set(*last);
  }
  return chosen.none() ? ~chosen : chosen;
}

std::optional<std::size_t> minute_of(std::string_view time) {
  const auto parts = split_at(trimmed(time), ':');
  if (parts.size() != 2) return std::nullopt;
  const std::int64_t hour = parse_integer(parts[0]).value_or(-1);
  const std::int64_t minute = parse_integer(parts[1]).value_or(-1);
  if (hour < 0 || hour > 24 || minute < 0 || minute >= (hour == 24 ? 1 : 60)) return std::nullopt;
  return hour * 60 + minute;
}

bool add_span(std::vector<bool>& open, std::string_view span) {
  const std::size_t digit = std::min(span.find_first_of("0123456789"), span.size());
  const auto chosen = days_of(trimmed(span.substr(0, digit)));
  const auto times = split_at(digit == span.size() ? "0:00-24:00" : span.substr(digit), '-');
  if (!chosen || times.size() != 2) return false;
  const auto from = minute_of(times[0]);
  const auto to = minute_of(times[1]);
  if (!from || !to || from == to || from == day_minutes) return false;
  const std::size_t end = *to > *from ? *to : *to + day_minutes;
  for (std::size_t day = 0; day < days; ++day) {
    for (std::size_t minute = *from; chosen->test(day) && minute < end; ++minute) {
      open[(day * day_minutes + minute) % week_minutes] = true;
    }
  }
  return true;
}

absl::TimeZone zone_named(const std::string& zone) {
  absl::TimeZone named;
  absl::LoadTimeZone(zone, &named);
  return named;
}

std::size_t minute_of_week(Timestamp time, const absl::TimeZone& zone) {
  const auto local = absl::ToCivilMinute(absl::FromUnixSeconds(to_unix(time)), zone);
  const int day = std::to_underlying(absl::GetWeekday(local));
  const int minute = (day * 24 + local.hour()) * 60 + local.minute();
  return static_cast<std::size_t>(minute);
}

}  // namespace

Result<Hours> parse_hours(const std::vector<std::string>& spans) {
  constexpr std::size_t span_bytes_max = 48;
  constexpr const char* fix =
      R"(write days, times or both, such as "Sat-Sun" or "Mon-Fri 18:00-07:00")";
  if (spans.empty()) return fail(Reason::invalid, "it names no hours", fix);
  Hours hours{fmt::format("{}", fmt::join(spans, "; ")), std::vector<bool>(week_minutes)};
  for (const std::string& span : spans) {
    if (span.size() > span_bytes_max || !add_span(hours.open, span)) {
      return fail(Reason::invalid, fmt::format("{} is not a span of the week", in_quotes(span)),
                  fix);
    }
  }
  if (std::ranges::count(hours.open, false) == 0) return Hours{hours.text};
  std::int64_t longest = 0;
  for (std::int64_t minute = 0, open = 0; std::cmp_less(minute, 2 * week_minutes); ++minute) {
    open = hours.open[static_cast<std::size_t>(minute) % week_minutes] ? open + 1 : 0;
    longest = std::max(longest, open);
  }
  hours.longest_job = std::chrono::minutes{longest - 1};  // It takes a moment to start.
  return hours;
}

Result<void> check_time_zone(const std::string& zone) {
  if (absl::TimeZone found; absl::LoadTimeZone(zone, &found)) return {};
  return fail(Reason::invalid, fmt::format("{} is not a time zone", in_quotes(zone)),
              "use a name that 'timedatectl list-timezones' shows");
}

bool is_open(const Hours& hours, const std::string& zone, Timestamp time) {
  return hours.open.empty() || hours.open.at(minute_of_week(time, zone_named(zone)));
}

std::vector<std::pair<Timestamp, Timestamp>> open_spans(const Hours& hours, const std::string& zone,
                                                        Timestamp from, Timestamp until) {
  const absl::TimeZone named = zone_named(zone);
  std::vector<std::pair<Timestamp, Timestamp>> spans;
  for (Timestamp time = from; time < until; time += std::chrono::minutes{1}) {
    if (hours.open.at(minute_of_week(time, named))) continue;
    if (from < time) spans.emplace_back(from, time);
    from = time + std::chrono::minutes{1};
  }
  return spans;
}

}  // namespace spillway
