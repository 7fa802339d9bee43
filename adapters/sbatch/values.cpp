#include "adapters/sbatch/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "core/base/text.hpp"

namespace spillway::sbatch {
namespace {

// Far above any real figure, and low enough that no unit overflows it.
constexpr std::int64_t number_max = std::int64_t{1} << 40;
constexpr std::int64_t signal_max = 64;
constexpr std::int64_t signal_seconds_max = 0xffff;

// Linux's numbers, since the signal is sent at the site.
constexpr std::array<std::pair<std::string_view, std::int64_t>, 18> signal_names{{{"hup", 1},
                                                                                  {"int", 2},
                                                                                  {"quit", 3},
                                                                                  {"abrt", 6},
                                                                                  {"kill", 9},
                                                                                  {"usr1", 10},
                                                                                  {"usr2", 12},
                                                                                  {"pipe", 13},
                                                                                  {"alrm", 14},
                                                                                  {"term", 15},
                                                                                  {"chld", 17},
                                                                                  {"cont", 18},
                                                                                  {"stop", 19},
                                                                                  {"tstp", 20},
                                                                                  {"ttin", 21},
                                                                                  {"ttou", 22},
                                                                                  {"urg", 23},
                                                                                  {"xcpu", 24}}};

// There is always a first part.
std::vector<std::string_view> split(std::string_view text, char separator) {
  auto parts = split_at(text, separator);
  if (parts.empty()) parts.emplace_back();
  return parts;
}

std::optional<std::int64_t> natural(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto number = parse_integer(text);
  if (text.starts_with('-') || !number || *number > number_max) return std::nullopt;
  return number;
}

// Slurm passes over the empty items of a list.
std::vector<std::string_view> items_of(std::string_view list) {
  auto items = split_at(list, ',');
  std::erase(items, "");
  return items;
}

// With an optional k, which multiplies by 1024.
std::optional<std::int64_t> scaled(std::string_view text) {
  const bool kilo = text.ends_with('k') || text.ends_with('K');
  const auto number = natural(text.substr(0, text.size() - (kilo ? 1 : 0)));
  return number && kilo ? *number * 1024 : number;
}

// The seconds of "M", "M:S" or "H:M:S"; after days, of "H", "H:M" or "H:M:S".
std::optional<std::int64_t> clock_seconds(std::string_view text, bool after_days) {
  const auto fields = split(text, ':');
  if (fields.size() > 3) return std::nullopt;
  std::int64_t unit = after_days || fields.size() == 3 ? 3600 : 60;
  std::int64_t seconds = 0;
  for (const std::string_view field : fields) {
    const auto number = natural(field);
    if (!number) return std::nullopt;
    seconds += *number * unit;
    unit /= 60;
  }
  return seconds;
}

std::unexpected<Error> several_gpu_types() {
  return fail(Reason::invalid, "asks for GPUs more than once", "a job can have GPUs of one type");
}

}  // namespace

Result<std::int64_t> parse_count(std::string_view text) {
  const auto count = natural(text);
  if (count > 0) return *count;
  return fail(Reason::invalid, "is not a count", "write a whole number above zero");
}

Result<NodeRange> parse_nodes(std::string_view text) {
  // Of a list of sizes, such as "2,4" or "2-8:2", the first will do.
  if (text.find_first_of(",:") != std::string_view::npos)
    text = text.substr(0, text.find_first_of(",:-"));
  const auto ends = split(text, '-');
  const auto count_in = [](std::string_view end) {
    return scaled(end).transform(
        [](std::int64_t count) { return std::max<std::int64_t>(count, 1); });
  };
  const auto least = ends.size() == 2 && ends.front().empty() ? 1 : count_in(ends.front());
  const auto most = count_in(ends.back());
  if (ends.size() > 2 || !least || most < least) {
    return fail(Reason::invalid, "is not a number of nodes", "write 2, or a range such as 2-4");
  }
  return NodeRange{*least, most == least ? std::nullopt : most};
}

Result<std::int64_t> parse_minutes(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "-1" || word == "infinite" || word == "unlimited") return 0;
  const auto parts = split(text, '-');
  const auto days = parts.size() == 2 ? natural(parts.front()) : 0;
  const auto seconds = parts.size() == 2 && parts.back().empty()
                           ? 0
                           : clock_seconds(parts.back(), parts.size() == 2);
  if (parts.size() > 2 || !days || !seconds) {
    return fail(Reason::invalid, "is not a time",
                "write minutes, HH:MM:SS or D-HH:MM:SS, such as 90, 01:30:00 or 2-00:00:00");
  }
  return (*days * 86400 + *seconds + 59) / 60;
}

Result<std::int64_t> parse_mebibytes(std::string_view text) {
  const std::size_t unit_at = std::min(text.find_first_not_of(" +0123456789"), text.size());
  std::string unit = lower_case(text.substr(unit_at));
  if (unit.size() == 2 && unit.back() == 'b') unit.pop_back();
  if (const auto number = natural(text.substr(0, unit_at))) {
    if (unit == "k") return (*number + 1023) / 1024;
    if (unit == "m" || unit.empty()) return *number;
    if (unit == "g") return *number * 1024;
    if (unit == "t") return *number * 1024 * 1024;
  }
  return fail(Reason::invalid, "is not a size",
              "write a whole number with K, M, G or T, such as 1500M or 4G");
}

Result<Gpus> parse_gpus(std::string_view text, Per per) {
  const auto items = items_of(text);
  if (items.size() > 1) return several_gpu_types();
  const auto parts = split(items.empty() ? "" : items.front(), ':');
  const auto count = scaled(parts.back());
  const bool has_type = parts.size() == 2 || !count;
  const std::string_view type = has_type ? parts.front() : "";
  // A lone word is a type, unless it is all signs and digits.
  const bool lone_type =
      parts.size() == 1 && type.find_first_not_of("+-.0123456789") != std::string_view::npos;
  if (parts.size() > 2 || (has_type && type.empty()) || (!count && !lone_type)) {
    return fail(Reason::invalid, "is not a number of GPUs",
                "write the count, after a type if you need one, such as 2 or a100:2");
  }
  return Gpus{.type = std::string{type}, .count = count.value_or(1), .per = per};
}

Result<Gpus> parse_gres(std::string_view text) {
  const auto items = items_of(text);
  if (lower_case(text) == "none" || text.empty()) return Gpus{.count = 0};
  if (items.empty()) return fail(Reason::invalid, "names nothing", "write gpu:2, or none");
  Result<Gpus> gpus = Gpus{};
  for (std::string_view item : items) {
    if (item.starts_with("gres:") || item.starts_with("gres/")) item.remove_prefix(5);
    const std::string_view name = split(item, ':').front();
    if (name != "gpu") {
      return fail(Reason::not_offered,
                  fmt::format("asks for {}, which no site sells", in_quotes(name)),
                  "ask only for gpu, such as gpu:2 or gpu:a100:2, or override it with --gres=none");
    }
    if (item != name) gpus = parse_gpus(item.substr(name.size() + 1), Per::node);
  }
  if (items.size() > 1) return several_gpu_types();
  return gpus;
}

Result<Array> parse_array(std::string_view text) {
  std::string plain{text};
  std::erase_if(plain, [](char each) { return std::string_view{"[] +"}.contains(each); });
  std::vector<std::string_view> ranges;
  std::optional<std::string_view> limit;
  for (const std::string_view item : items_of(plain)) {
    const std::size_t mark = item.find('%');
    ranges.push_back(item.substr(0, mark));
    if (!limit && mark != std::string_view::npos) limit = item.substr(mark + 1);
  }
  const auto throttle = limit.value_or("").empty() ? 0 : natural(*limit);
  if (!throttle) return fail(Reason::invalid, "has no number after its %", "write it as in 0-99%4");
  const std::string list = fmt::to_string(fmt::join(ranges, ","));
  const auto indexes = parse_indexes(list);
  if (!indexes) {
    const Error& error = indexes.error();
    return fail(error.reason, "is not valid: " + error.cause, error.fix);
  }
  return Array{.indexes = list, .throttle = *throttle};
}

Result<Signal> parse_signal(std::string_view text) {
  const std::string lower = lower_case(text);
  const std::size_t name_at = std::min(lower.find_first_not_of("br:"), lower.size());
  const auto parts = split(std::string_view{lower}.substr(name_at), '@');
  std::string_view name = trimmed(parts.front());
  if (name.starts_with("sig")) name.remove_prefix(3);
  const auto* known = std::ranges::find(signal_names, name, [](auto each) { return each.first; });
  const auto number = known == signal_names.end() ? natural(name) : known->second;
  const auto seconds = parts.size() == 1 ? Signal{}.seconds_before
                                         : natural(parts.back().empty() ? "0" : parts.back());
  if (parts.size() > 2 || number.value_or(0) < 1 || number > signal_max || !seconds ||
      seconds > signal_seconds_max) {
    return fail(Reason::invalid, "is not a signal",
                "write [B:]SIGNAL[@SECONDS], such as B:USR1@120");
  }
  return Signal{.number = *number,
                .seconds_before = *seconds,
                .batch_only = lower.substr(0, name_at).contains('b')};
}

Result<std::string> parse_distribution(std::string_view text) {
  constexpr auto defaults = words("block", "cyclic", "cyclic");  // For nodes, sockets and cores.
  std::string lower = lower_case(text);
  if (lower == "pack" || lower == "nopack") lower.insert(0, "*,");
  const auto parts = split(lower, ',');
  auto levels = split(parts.front(), ':');
  if (levels.size() > 1 && levels.back().empty()) levels.pop_back();
  bool known = parts.size() <= 2 && levels.size() <= defaults.size();
  for (std::size_t level = 0; known && level < levels.size(); ++level) {
    std::string_view& way = levels[level];
    if (way == "*") way = level == 2 ? levels[1] : defaults.at(level);
    known = way == "block" || way == "cyclic" || (level > 0 && way == "fcyclic");
  }
  if (!known || (parts.size() == 2 && parts.back() != "pack" && parts.back() != "nopack")) {
    return fail(Reason::not_offered, "is not supported",
                "use block or cyclic, as in block:cyclic, or give it to srun in the script");
  }
  return fmt::format("{}{}", fmt::join(levels, ":"), lower.substr(parts.front().size()));
}

Result<std::vector<std::string_view>> split_exports(std::string_view text) {
  std::vector<std::string_view> items;
  char quote = 0;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    const char each = at < text.size() ? text[at] : ',';
    if (quote == 0 && (each == '\'' || each == '"')) {
      quote = each;
    } else if (each == quote) {
      quote = 0;
    }
    if (quote != 0 || each != ',') continue;
    std::string_view item = text.substr(start, at - start);
    // As in sbatch, quotes around a whole item go, and those inside it stay.
    if (item.find_first_of("'\"") == 0 && item.back() == item.front()) {
      item = item.substr(1, item.size() - 2);
    }
    if (!item.empty()) items.push_back(item);
    start = at + 1;
  }
  if (quote != 0) return fail(Reason::invalid, "has a quote that is not closed", "close it");
  return items;
}

}  // namespace spillway::sbatch
