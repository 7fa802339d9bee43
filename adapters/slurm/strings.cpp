#include "adapters/slurm/strings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ranges>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::slurm {
namespace {

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

// A number that may end in one of `units`, each 1024 times the one before and the first 1.
std::optional<std::int64_t> parse_scaled(std::string_view text, std::string_view units) {
  constexpr double largest = 1e15;  // Slurm's marks for "unset" lie near 2^64.
  double number = 0;
  const auto [rest, problem] = std::from_chars(text.begin(), text.end(), number);
  if (problem != std::errc{} || text.end() - rest > 1) return std::nullopt;
  const std::size_t unit = rest == text.end() ? 0 : units.find(*rest);
  if (unit == std::string_view::npos) return std::nullopt;
  number = std::ldexp(number, 10 * static_cast<int>(unit));
  if (number >= 0 && number < largest) return std::llround(number);
  return std::nullopt;
}

std::optional<std::int64_t> parse_count(std::string_view text) { return parse_scaled(text, " KM"); }

// "[[D-]HH:]MM:SS[.mmm]"
std::optional<std::int64_t> parse_cpu_millis(std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto days = dash == std::string_view::npos ? 0 : parse_count(text.substr(0, dash));
  const auto parts = split_at(text.substr(dash + 1), ':');
  if (!days || parts.size() < 2 || parts.size() > 3) return std::nullopt;
  double seconds = 0;
  for (const std::string_view part : parts) {
    double number = 0;
    if (std::from_chars(part.begin(), part.end(), number).ptr != part.end() || part.empty())
      return std::nullopt;
    seconds = seconds * 60 + number;
  }
  return std::llround((static_cast<double>(*days) * 86400 + seconds) * 1000);
}

template <class Test>
std::string gres_named(std::string_view gres, Test is_wanted) {
  std::string found;
  for (std::string_view item : items_of(gres)) {
    if (!remove_prefix(item, "gres:") && !remove_prefix(item, "gres/")) continue;
    if (item.ends_with(":0") || item.ends_with("=0")) continue;
    if (is_wanted(item.substr(0, item.find_first_of(":="))))
      found.append(found.empty() ? "" : ",").append(item);
  }
  return found;
}

bool is_gpu_share(std::string_view name) { return name == "shard" || name == "mps"; }

struct JwtClaims {
  std::int64_t exp = 0;
};
void describe(Json& json, JwtClaims& claims) { json.field("exp", claims.exp); }

}  // namespace

std::vector<std::string_view> items_of(std::string_view list) {
  std::vector<std::string_view> items;
  std::size_t from = 0;
  bool in_brackets = false;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    if (at < list.size() && (list[at] != ',' || in_brackets)) {
      in_brackets = list[at] == '(' || (in_brackets && list[at] != ')');
      continue;
    }
    if (at > from) items.push_back(list.substr(from, at - from));
    from = at + 1;
  }
  return items;
}

Allocation parse_tres(std::string_view tres, const std::map<std::string, std::string>& names) {
  Allocation allocation;
  std::int64_t all_gpus = 0;
  for (const std::string_view item : items_of(tres)) {
    const std::size_t equals = item.rfind('=');
    std::string_view name = item.substr(0, equals);
    if (const auto known = names.find(std::string{name}); known != names.end()) {
      name = known->second;
    }
    const std::string_view value = item.substr(equals + 1);
    const std::int64_t count = parse_count(value).value_or(0);
    if (name == "cpu") allocation.cpus = count;
    if (name == "node") allocation.nodes = count;
    if (name == "mem") allocation.memory_mib = parse_scaled(value, "MGTP").value_or(0);
    if (name == "gres/gpu") all_gpus = count;
    if (count > 0 && remove_prefix(name, "gres/gpu:")) allocation.gpus[std::string{name}] = count;
  }
  const std::int64_t untyped = all_gpus - gpu_count(allocation);
  if (untyped > 0) allocation.gpus[untyped_gpu] += untyped;
  return allocation;
}

ByGpuType parse_gres(std::string_view gres) {
  ByGpuType gpus;
  for (std::string_view item : items_of(gres)) {
    if (!remove_prefix(item, "gres:")) remove_prefix(item, "gres/");
    std::string plain{item};
    // That is the type of GPUs that have none, where gres.conf names their cores.
    constexpr std::string_view no_type = ":(null)";
    if (const auto at = plain.find(no_type); at != std::string::npos)
      plain.erase(at, no_type.size());
    plain.resize(std::min(plain.size(), plain.find('(')));
    std::ranges::replace(plain, '=', ':');
    auto parts = split_at(plain, ':');
    std::erase(parts, "no_consume");
    if (parts.empty() || parts[0] != "gpu") continue;
    const auto count = parse_count(parts.back());
    if (count) parts.pop_back();
    if (count == 0) continue;
    const bool typed = parts.size() > 1 && !parts[1].empty();
    gpus[typed ? std::string{parts[1]} : untyped_gpu] += count.value_or(1);
  }
  return gpus;
}

std::string gpu_shares_in(std::string_view gres) { return gres_named(gres, is_gpu_share); }

std::string other_gres_in(std::string_view gres) {
  return gres_named(gres,
                    [](std::string_view name) { return name != "gpu" && !is_gpu_share(name); });
}

std::vector<TaskIndex> parse_tasks(std::string_view text) {
  std::vector<TaskIndex> tasks;
  text = text.substr(0, text.find('%'));
  if (!remove_prefix(text, "0x")) return parse_indexes(text).value_or(tasks);
  TaskIndex task = 0;
  for (const char& digit : std::views::reverse(text)) {
    unsigned bits = 0;
    std::from_chars(&digit, &digit + 1, bits, 16);
    for (unsigned bit = 1; bit < 16; bit *= 2, ++task) {
      if ((bits & bit) != 0) tasks.push_back(task);
    }
  }
  return tasks;
}

std::string token_in(std::string_view command) {
  if (!command.starts_with(token_prefix)) return {};
  return std::string{command.substr(0, std::min(command.find(' '), limits::label_bytes))};
}

bool is_unstartable(std::string_view reason) {
  constexpr auto lasting =
      words("PartitionNodeLimit", "PartitionTimeLimit", "PartitionConfig", "BadConstraints",
            "InvalidAccount", "InvalidQOS", "AccountNotAllowed", "QOSNotAllowed", "MaxMemPerLimit",
            "DependencyNeverSatisfied", "JobHoldMaxRequeue", "ReservationDeleted");
  if (std::ranges::find(lasting, reason) != lasting.end()) return true;
  // Limits for each user, account or group pass once other jobs end. Those on one job do not.
  const bool is_maximum = reason.starts_with("AssocMax") || reason.starts_with("QOSMax");
  if (is_maximum) return reason.contains("PerJob") || reason.ends_with("PerNode");
  return reason.starts_with("QOSMin") || is_held_after_failed_launch(reason);
}

std::map<SlurmJobId, Use> parse_step_use(std::string_view output) {
  std::map<SlurmJobId, Use> uses;
  std::vector<SlurmJobId> partly_known;
  for (const std::string_view line : split_at(output, '\n')) {
    const auto fields = split_at(trimmed(line), '|');
    const auto id =
        fields.size() == 2 ? parse_integer(fields[0].substr(0, fields[0].find('.'))) : std::nullopt;
    // Nothing runs in the outer step, unless someone logs in to the node.
    if (!id || (fields[0].ends_with(".extern") && fields[1].empty())) continue;
    Use& use = uses[static_cast<SlurmJobId>(*id)];
    std::optional<std::int64_t> millis;
    for (std::string_view item : items_of(fields[1])) {
      if (remove_prefix(item, "cpu=")) millis = parse_cpu_millis(item);
      if (remove_prefix(item, "mem=")) {
        if (const auto bytes = parse_scaled(item, " KMGT"))
          use.memory_mib = use.memory_mib.value_or(0) + (*bytes >> 20);
      }
      if (remove_prefix(item, "gres/gpuutil="))
        use.gpu_percent = std::max(use.gpu_percent, parse_count(item));
    }
    if (!use.cpu_millis) use.cpu_millis.emplace();
    (*use.cpu_millis)[std::string{fields[0]}] = millis.value_or(0);
    if (!millis) partly_known.push_back(static_cast<SlurmJobId>(*id));
  }
  for (const SlurmJobId id : partly_known) uses.erase(id);
  return uses;
}

Used parse_step_peaks(std::string_view sums, std::string_view maxima, std::int64_t nodes,
                      const std::map<std::string, std::string>& names) {
  const auto figure = [&](std::string_view list, std::string_view wanted) {
    for (const std::string_view item : items_of(list)) {
      const auto parts = split_at(item, '=');
      const auto name = parts.size() == 2 ? names.find(std::string{parts[0]}) : names.end();
      if (name != names.end() && name->second == wanted && parse_integer(parts[1]) >= 0)
        return parse_integer(parts[1]);
    }
    return std::optional<std::int64_t>{};
  };
  Used used{.gpu_percent = figure(maxima, "gres/gpuutil")};
  if (const auto sum = figure(sums, "mem")) {
    const std::int64_t bytes =
        std::max(*sum / std::max<std::int64_t>(nodes, 1), figure(maxima, "mem").value_or(0));
    used.peak_memory_mib = (bytes >> 20) + 1;
  }
  return used;
}

std::int64_t sampling_seconds(std::string_view setting) {
  constexpr std::int64_t usual = 30;
  for (std::string_view item : items_of(setting)) {
    remove_prefix(item, "task=");
    if (const auto seconds = parse_integer(item); seconds >= 0 && seconds <= INT32_MAX)
      return *seconds;
  }
  return usual;
}

std::optional<std::int64_t> busiest_gpu(std::string_view output) {
  std::optional<std::int64_t> busiest;
  for (std::string_view line : split_at(without_bom(output), '\n')) {
    line = trimmed(line);
    if (line.empty()) continue;
    if (line.ends_with('%')) line = trimmed(line.substr(0, line.size() - 1));
    const auto percent = parse_scaled(line, "");
    if (!percent) return std::nullopt;
    busiest = std::max(busiest, percent);
  }
  return busiest;
}

std::string one_line(std::string_view output) {
  std::string joined;
  for (std::string_view line : split_at(output, '\n')) {
    remove_prefix(line, "spillway-worker: ");
    remove_prefix(line, "error: ");
    line = trimmed(line);
    if (joined.contains(line)) continue;
    if (!joined.empty()) joined += "; ";
    joined += line;
  }
  return shortened(printable(joined), limits::reason_bytes / 2);
}

std::optional<std::string> jwt_in(std::string_view file) {
  std::string_view jwt = trimmed(without_bom(file));
  remove_prefix(jwt, "export ");
  remove_prefix(jwt, "SLURM_JWT=");
  const auto fits = [](unsigned char letter) {
    return std::isalnum(letter) || letter == '-' || letter == '_' || letter == '.';
  };
  if (std::ranges::count(jwt, '.') != 2 || !std::ranges::all_of(jwt, fits)) return std::nullopt;
  return std::string{jwt};
}

std::optional<Timestamp> expiry_of(std::string_view jwt) {
  const auto parts = split_at(jwt, '.');
  if (parts.size() != 3) return std::nullopt;
  const auto payload = from_json<Bytes>(to_json(std::string{parts[1]}));
  if (!payload) return std::nullopt;
  const auto claims = from_json<JwtClaims>(payload->data);
  return claims ? std::optional{from_unix(claims->exp)} : std::nullopt;
}

}  // namespace spillway::slurm
