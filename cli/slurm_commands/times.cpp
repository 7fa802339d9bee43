#include "cli/slurm_commands/times.hpp"

#include <absl/time/time.h>
#include <fmt/core.h>

#include "cli/framework/command.hpp"
#include "cli/slurm_commands/commands.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

std::string formatted(const std::string& pattern, Timestamp time) {
  return absl::FormatTime(pattern, absl::FromUnixSeconds(to_unix(time)), absl::LocalTimeZone());
}

// "-2days" or "+90"
std::optional<Seconds> parse_offset(std::string_view text) {
  constexpr std::int64_t count_max = 1'000'000'000;
  constexpr auto units = std::to_array<std::pair<std::string_view, std::int64_t>>(
      {{"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86'400}, {"weeks", 604'800}});
  if (text.empty()) return Seconds{};
  const std::size_t end = std::min(text.find_first_not_of("0123456789", 1), text.size());
  const auto count = parse_integer(text.substr(1, end - 1));
  if (!count || *count > count_max || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  for (const auto& [unit, seconds] : units) {
    if (unit.starts_with(text.substr(end)))
      return Seconds{*count * (text[0] == '-' ? -seconds : seconds)};
  }
  return std::nullopt;
}

}  // namespace

std::string local_time(std::optional<Timestamp> time, const char* if_unknown) {
  static const std::string chosen = environment_variable("SLURM_TIME_FORMAT");
  return time ? formatted(chosen.contains('%') ? chosen : "%Y-%m-%dT%H:%M:%S", *time) : if_unknown;
}

std::string brief_duration(Seconds duration) {
  std::string text = format_duration(duration);
  if (text.starts_with("00:")) text.erase(0, 3);
  return text.starts_with('0') ? text.substr(1) : text;
}

std::string date_line(Timestamp now) { return formatted("%a %b %d %H:%M:%S %Y\n", now); }

Timestamp parse_local_time(const std::string& text, Timestamp now) {
  const std::string word = lower_case(text);
  if (const auto offset = word.starts_with("now") ? parse_offset(word.substr(3)) : std::nullopt)
    return now + *offset;
  const std::string today = formatted("%Y-%m-%d", now);
  const auto readings = {word == "today" || word == "midnight" ? today : text,
                         fmt::format("{}T{}", today, text), formatted("%Y/", now) + text};
  for (const std::string& reading : readings) {
    for (const char* pattern :
         {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d", "%m/%d/%y", "%m%d%y", "%E4Y/%m/%d"}) {
      absl::Time time;
      if (absl::ParseTime(pattern, reading, absl::LocalTimeZone(), &time, nullptr) &&
          time != absl::InfiniteFuture() && time != absl::InfinitePast())
        return Timestamp{Seconds{absl::ToUnixSeconds(time)}};
    }
  }
  throw Failure{Reason::invalid, "Invalid time specification: " + text,
                "use YYYY-MM-DD[THH:MM[:SS]], HH:MM, today or now-2days"};
}

}  // namespace spillway::cli::slurm_commands
