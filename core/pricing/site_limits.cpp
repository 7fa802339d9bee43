#include "core/pricing/site_limits.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace spillway {

SiteLimits tighter(SiteLimits first, const SiteLimits& second) {
  const auto lower = [](auto& own, const auto& other) {
    if (other && (!own || other < own)) own = other;
  };
  lower(first.walltime, second.walltime);
  lower(first.queue_time, second.queue_time);
  lower(first.array_size, second.array_size);
  for (const auto& [name, most] : second.amounts) {
    std::int64_t& own = first.amounts.try_emplace(name, most).first->second;
    own = std::min(own, most);
  }
  return first;
}

Amounts held_by(const Allocation& allocation, const std::vector<std::string>& gpu_types) {
  Amounts held{{resource::tasks, 1},
               {resource::cpus, allocation.cpus},
               {resource::memory, allocation.memory_mib},
               {resource::nodes, allocation.nodes}};
  const std::int64_t gpus = gpu_count(allocation);
  if (gpus == 0) return held;
  held[resource::gpus] = gpus;
  for (const auto& [type, count] : allocation.gpus) held[resource::gpus_of(type)] = count;
  for (const std::string& type : gpu_types) held[resource::gpus_of(type)] = gpus;
  return held;
}

Result<void> check_within(const SiteLimits& site_limits, std::string_view owner,
                          const JobSize& job) {
  const auto over = [&](const std::string& asked, const std::string& most, std::string fix) {
    return fail(Reason::too_large,
                fmt::format("the job could take {}, and {} is limited to {}", asked, owner, most),
                std::move(fix));
  };
  if (const auto& most = site_limits.walltime; most && job.walltime > *most) {
    return over("a walltime of " + format_duration(job.walltime), format_duration(*most),
                "ask for less with --time");
  }
  if (const auto& most = site_limits.array_size; most && job.tasks > *most) {
    return over(fmt::format("{} tasks", job.tasks), fmt::format("{} in an array", *most),
                "split the array");
  }
  for (const auto& [name, most] : site_limits.amounts) {
    if (amount_of(job.taken, name) <= most) continue;
    const bool is_of_type = name.starts_with(resource::gpus_of(""));
    return over(in_words(name, amount_of(job.taken, name)),
                (resource::is_budget(name) ? "a budget of " : "") + in_words(name, most),
                is_of_type && job.takes_any_gpu
                    ? "name the type of GPU that it needs"
                    : "ask for less, or ask the site's operator for more");
  }
  return {};
}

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
