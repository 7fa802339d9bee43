#include "adapters/sbatch/conditions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <ctime>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::sbatch {
namespace {

// "12", "12_7", "12_*" or "12+5"
std::optional<Dependency> dependency_on(std::string_view text, After kind) {
  const auto sum = split_at(text, '+');
  if (sum.empty() || sum.size() > (kind == After::start ? 2 : 1)) return std::nullopt;
  const auto name = split_at(sum.front(), '_');
  if (name.empty() || name.size() > 2) return std::nullopt;
  const auto job = parse_integer(name.front());
  const auto minutes = sum.size() == 2 ? parse_integer(sum.back()) : 0;
  const bool whole = name.size() == 1 || name.back() == "*";
  const auto task = whole ? std::nullopt : parse_integer(name.back());
  if (job < 1 || minutes < 0 || (!whole && task < 0)) return std::nullopt;
  return Dependency{.kind = kind, .job = std::to_string(*job), .task = task, .minutes = *minutes};
}

std::unexpected<Error> bad_dependency(std::string_view item) {
  return fail(Reason::invalid, fmt::format("has {}, which is no dependency", in_quotes(item)),
              "write after, afterok, afternotok, afterany or aftercorr with jobs' ids, as in "
              "afterok:12:13, or singleton");
}

// "90", "2hours" or "1week"
std::optional<Seconds> offset_of(std::string_view text) {
  using std::chrono::days, std::chrono::hours, std::chrono::minutes, std::chrono::weeks;
  constexpr std::array<std::pair<std::string_view, Seconds>, 6> units{{{"", Seconds{1}},
                                                                       {"second", Seconds{1}},
                                                                       {"minute", minutes{1}},
                                                                       {"hour", hours{1}},
                                                                       {"day", days{1}},
                                                                       {"week", weeks{1}}}};
  const std::size_t unit_at = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = parse_integer(text.substr(0, unit_at));
  std::string_view unit = trimmed(text.substr(unit_at));
  if (unit.size() > 1 && unit.ends_with('s')) unit.remove_suffix(1);
  const auto* known = std::ranges::find(units, unit, [](const auto& each) { return each.first; });
  if (!count || *count > limits::minutes * 60 || known == units.end()) return std::nullopt;
  return *count * known->second;
}

struct Format {
  const char* pattern;
  bool has_day;
  bool has_year;
};

// Each is tried on the whole text. A two-digit year must come before %Y, which would take it too.
constexpr auto formats = std::to_array<Format>({
    {"%H:%M", false, false},
    {"%H:%M:%S", false, false},
    {"%I:%M %p", false, false},
    {"%I:%M:%S %p", false, false},
    {"%Y-%m-%d", true, true},
    {"%Y-%m-%dt%H:%M", true, true},
    {"%Y-%m-%dt%H:%M:%S", true, true},
    {"%m/%d", true, false},
    {"%m/%d-%H:%M", true, false},
    {"%m/%d-%H:%M:%S", true, false},
    {"%m/%d/%y", true, true},
    {"%m/%d/%y-%H:%M", true, true},
    {"%m/%d/%y-%H:%M:%S", true, true},
    {"%m.%d", true, false},
    {"%m.%d.%y", true, true},
    {"%m%d", true, false},
    {"%m%d%y", true, true},
});

std::string with_clock_times(std::string text) {
  for (const auto& [name, clock] : {std::pair{"midnight", "00:00"},
                                    {"elevenses", "11:00"},
                                    {"noon", "12:00"},
                                    {"fika", "15:00"},
                                    {"teatime", "16:00"}}) {
    if (text == name) return clock;
  }
  return text;
}

// What the text leaves out is chosen so that the time lies ahead.
std::optional<Timestamp> local_time(const std::string& text, Timestamp now) {
  const std::time_t unix_now = to_unix(now);
  std::tm today{};
  localtime_r(&unix_now, &today);
  today.tm_hour = today.tm_min = today.tm_sec = 0;
  const auto at = [](std::tm fields) {
    fields.tm_isdst = -1;
    return from_unix(std::mktime(&fields));
  };
  if (text == "today" || text == "tomorrow") {
    today.tm_mday += text == "today" ? 0 : 1;
    return at(today);
  }
  for (const auto& [pattern, has_day, has_year] : formats) {
    std::tm fields = today;
    if (strptime(text.c_str(), pattern, &fields) != text.c_str() + text.size()) continue;
    if (!has_day && at(fields) < now) ++fields.tm_mday;
    if (has_day && !has_year && at(fields) < at(today)) ++fields.tm_year;
    return at(fields);
  }
  return std::nullopt;
}

}  // namespace

Result<void> read_dependencies(std::string_view text, Conditions& into) {
  into.any = text.contains('?');
  if (into.any && text.contains(',')) {
    return fail(Reason::invalid, "mixes ',' and '?'", "join all with ',' or any with '?'");
  }
  const std::string lower = lower_case(text);
  for (const std::string_view item : split_at(lower, into.any ? '?' : ',')) {
    if (item == "singleton") {
      into.singleton = true;
      continue;
    }
    auto ids = split_at(item, ':');
    const auto kind = ids.size() > 1 ? from_name<After>(ids.front()) : After::any_end;
    if (ids.empty() || !kind) return bad_dependency(item);
    if (ids.size() > 1) ids.erase(ids.begin());
    for (const std::string_view id : ids) {
      const auto dependency = dependency_on(id, *kind);
      if (!dependency) return bad_dependency(item);
      if (std::ssize(into.dependencies) == limits::dependencies) {
        return fail(Reason::too_large, fmt::format("names more than {} jobs", limits::dependencies),
                    "depend on an array, or on a job that depends on some of them");
      }
      into.dependencies.push_back(*dependency);
    }
  }
  return {};
}

Result<Timestamp> parse_begin(std::string_view text, Timestamp now) {
  const std::string lower = lower_case(trimmed(text));
  if (lower == "now") return now;
  if (lower.starts_with("now+")) {
    if (const auto offset = offset_of(std::string_view{lower}.substr(4))) return now + *offset;
  } else if (const auto time = local_time(with_clock_times(lower), now)) {
    return *time;
  }
  return fail(Reason::invalid, "is not a time",
              "write now+90minutes, 16:00, tomorrow or 2027-01-20T12:34:00");
}

}  // namespace spillway::sbatch
