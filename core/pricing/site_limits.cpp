#include "core/pricing/site_limits.hpp"

#include <fmt/format.h>

#include <vector>

namespace spillway {

std::string limit_key(std::string_view resource) {
  return fmt::format("{}{}", resource::is_budget(resource) ? "" : "max_", resource);
}

std::string figure_of(std::string_view resource, std::int64_t amount) {
  if (resource::is_budget(resource)) return to_string(Money{amount});
  if (resource != resource::memory || amount == 0) return std::to_string(amount);
  return amount % 1024 == 0 ? fmt::format("{}G", amount / 1024) : fmt::format("{}M", amount);
}

std::string in_words(std::string_view resource, std::int64_t amount) {
  std::string figure = figure_of(resource, amount);
  const std::string_view plural = amount == 1 ? "" : "s";
  if (resource == resource::budget) return figure;
  if (resource == resource::budget_units) return figure + " service units";
  if (resource == resource::memory) return figure + " of memory";
  if (resource == resource::jobs) return fmt::format("{} job{} in Slurm", figure, plural);
  if (resource == resource::tasks) return fmt::format("{} task{} at once", figure, plural);
  if (resource == resource::submits) return fmt::format("{} submit{} a minute", figure, plural);
  if (resource == resource::cpus) return fmt::format("{} CPU{}", figure, plural);
  if (resource == resource::nodes) return fmt::format("{} node{}", figure, plural);
  if (resource == resource::gpus) return fmt::format("{} GPU{}", figure, plural);
  return fmt::format("{} {} GPU{}", figure, resource.substr(resource.find('.') + 1), plural);
}

std::string in_words(const SiteLimits& site_limits) {
  std::vector<std::string> parts;
  parts.reserve(site_limits.amounts.size());
  for (const auto& [resource, amount] : site_limits.amounts)
    parts.push_back(in_words(resource, amount));
  if (site_limits.walltime)
    parts.push_back(format_duration(*site_limits.walltime) + " of walltime");
  if (site_limits.array_size)
    parts.push_back(fmt::format("{} tasks in an array", *site_limits.array_size));
  if (site_limits.queue_time)
    parts.push_back(format_duration(*site_limits.queue_time) + " in Slurm's queue");
  return fmt::format("{}", fmt::join(parts, ", "));
}

void describe(Json& json, SiteLimits& site_limits) {
  json.object();
  json.sparse("amounts", site_limits.amounts);
  json.sparse("walltime_seconds", site_limits.walltime);
  json.sparse("queue_seconds", site_limits.queue_time);
  json.sparse("array_size", site_limits.array_size);
}

}  // namespace spillway
