#include "adapters/sbatch/dates.hpp"

#include <algorithm>
#include <ctime>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::sbatch {
namespace {

constexpr std::int64_t seconds_max = std::int64_t{1} << 33;  // Over two centuries.

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// "", "+90", "-2days" or "+ 1 week"
std::optional<Seconds> offset_of(std::string_view text) {
  constexpr auto units = std::to_array<std::pair<std::string_view, std::int64_t>>(
      {{"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86'400}, {"weeks", 604'800}});
  if (text.empty()) return Seconds{};
  const bool is_past = take(text, "-");
  if (!is_past && !take(text, "+")) return std::nullopt;
  const std::size_t unit_at = std::min(text.find_first_not_of(" 0123456789"), text.size());
  const auto count = parse_integer(trimmed(text.substr(0, unit_at)));
  for (const auto& [unit, seconds] : units) {
    if (count && *count <= seconds_max / seconds && unit.starts_with(text.substr(unit_at)))
      return Seconds{*count * (is_past ? -seconds : seconds)};
  }
  return std::nullopt;
}

struct Reading {
  std::tm fields{};
  bool has_clock = false;
  bool has_day = false;
  bool has_year = false;
};

bool take_date_word(std::string_view& text, Reading& reading) {
  for (const auto& [word, hour] :
       {std::pair{"midnight", 0}, {"elevenses", 11}, {"noon", 12}, {"fika", 15}, {"teatime", 16}}) {
    if (!take(text, word)) continue;
    reading.fields.tm_hour = hour;
    return reading.has_clock = true;
  }
  const bool is_tomorrow = take(text, "tomorrow");
  if (!is_tomorrow && !take(text, "today")) return false;
  reading.fields.tm_mday += is_tomorrow ? 1 : 0;
  return reading.has_day = reading.has_year = true;
}

// The text must be the end of a C string. A longer pattern comes before its own start.
bool take_figures(std::string_view& text, Reading& reading) {
  constexpr auto patterns = words("%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", "%Y-%m-%d",
                                  "%m/%d/%y", "%m.%d.%y", "%m/%d", "%m.%d", "%m%d%y", "%m%d");
  for (const std::string_view pattern : patterns) {
    if (pattern.starts_with("%Y") && text.find('-') != 4) continue;
    std::tm fields = reading.fields;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): both end in a NUL.
    const char* const end = strptime(text.data(), pattern.data(), &fields);
    if (end == nullptr || (*end >= '0' && *end <= ':')) continue;
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    reading.fields = fields;
    (pattern.contains(':') ? reading.has_clock : reading.has_day) = true;
    reading.has_year |= pattern.contains('y') || pattern.contains('Y');
    return true;
  }
  return false;
}

Timestamp time_of(std::tm fields) {
  fields.tm_isdst = -1;
  return from_unix(std::mktime(&fields));
}

// A day and a time of day, in either order. Either may be missing.
std::optional<Timestamp> calendar_time(const std::string& whole, Timestamp now, Looking looking) {
  const std::time_t unix_now = to_unix(now);
  std::tm today{};
  localtime_r(&unix_now, &today);
  today.tm_hour = today.tm_min = today.tm_sec = 0;
  Reading reading{today};
  for (std::string_view text = whole; !text.empty();) {
    if (!take_date_word(text, reading) && !take(text, " ") && !take(text, "-") &&
        !take(text, "t") && !take_figures(text, reading))
      return std::nullopt;
  }
  if (!reading.has_clock && !reading.has_day) return std::nullopt;
  std::tm& fields = reading.fields;
  if (looking == Looking::back) {
    if (!reading.has_year && fields.tm_mon > today.tm_mon) --fields.tm_year;
  } else if (!reading.has_day) {
    if (time_of(fields) < now) ++fields.tm_mday;
  } else if (!reading.has_year && time_of(fields) < time_of(today)) {
    ++fields.tm_year;
  }
  return time_of(fields);
}

std::optional<Timestamp> time_in(const std::string& text, Timestamp now, Looking looking) {
  std::string_view rest = text;
  if (take(rest, "now"))
    return offset_of(trimmed(rest)).transform([&](Seconds offset) { return now + offset; });
  if (!take(rest, "uts")) return calendar_time(text, now, looking);
  const auto seconds = parse_integer(rest);
  return seconds >= 0 && seconds <= seconds_max ? std::optional{from_unix(*seconds)} : std::nullopt;
}

}  // namespace

Result<Timestamp> parse_time(std::string_view text, Timestamp now, Looking looking) {
  if (text.size() <= limits::label_bytes) {
    if (const auto time = time_in(lower_case(trimmed(text)), now, looking)) return *time;
  }
  return fail(Reason::invalid, "is not a time",
              "write now+90minutes, 16:00, tomorrow or 2027-01-20T12:34:00");
}

}  // namespace spillway::sbatch
