#include "adapters/sbatch/conditions.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/job/task_number.hpp"

namespace spillway::sbatch {
namespace {

// "12", "12_7", "12_*" or "12+5"
std::optional<Dependency> dependency_on(std::string_view text, After kind) {
  const auto sum = split_at(text.substr(0, text.find('(')), '+');  // As squeue prints it.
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

}  // namespace

Result<void> read_dependencies(std::string_view text, Conditions& into) {
  into.any = text.contains('?');
  if (into.any && text.contains(',')) {
    return fail(Reason::invalid, "mixes ',' and '?'", "join all with ',' or any with '?'");
  }
  const std::string lower = lower_case(text);
  for (const std::string_view item : split_at(lower, into.any ? '?' : ',')) {
    if (item.empty() || lower == "0") continue;
    if (item == "singleton") {
      into.singleton = true;
      continue;
    }
    auto ids = split_at(item, ':');
    const auto kind = ids.size() > 1 ? from_name<After>(ids.front()) : After::any_end;
    if (ids.empty() || !kind) return bad_dependency(item);
    if (ids.size() > 1) ids.erase(ids.begin());
    for (const std::string_view id : ids) {
      const auto dependency = dependency_on(without_task_number(id), *kind);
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

}  // namespace spillway::sbatch
