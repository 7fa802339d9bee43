#include "cli/slurm_commands/filter.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "adapters/sbatch/values.hpp"
#include "cli/slurm_commands/offers.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

// Whether the option is not given, or has one of these names. Each may be a list.
bool admits_any(const Arguments& arguments, const std::string& option, const Words& names) {
  return !arguments.has(option) || std::ranges::any_of(names, [&](const std::string& list) {
    return std::ranges::any_of(split_at(list, ','), [&](std::string_view name) {
      return admits(arguments, option, name);
    });
  });
}

bool has_owner(const QueueEntry& entry, const Arguments& arguments) {
  const ledger::Job& job = *entry.job;
  const auto if_own = [&](auto id) { return entry.is_own ? std::to_string(id) : ""; };
  return !arguments.has(entry.is_own ? "notme" : "me") &&
         admits_any(arguments, "user", {entry.user, job.member, job.tenant, if_own(geteuid())}) &&
         admits_any(arguments, "group", {entry.group(), if_own(getegid())});
}

bool has_names(const QueueEntry& entry, const Arguments& arguments) {
  const ledger::Job& job = *entry.job;
  const Labels& labels = job.labels;
  return admits(arguments, "name", job.name) &&
         admits_any(arguments, "partition", {job.partition, labels.partition}) &&
         admits(arguments, "account", labels.account) && admits(arguments, "qos", labels.qos) &&
         admits(arguments, "wckey", labels.wckey) && admits(arguments, "reason", entry.reason()) &&
         admits(arguments, "nodelist", entry.nodes()) &&
         admits(arguments, "constraints", job.resources.constraint) && !arguments.has("licenses") &&
         !arguments.has("reservation");
}

// "4" or "2-8"
bool is_within(const Arguments& arguments, const std::string& option, std::int64_t count) {
  if (!arguments.has(option)) return true;
  const auto range = sbatch::parse_nodes(arguments.get(option));
  if (!range)
    throw Failure{Reason::invalid, fmt::format("--{} is no range", option), "write 4 or 2-8"};
  return count >= range->least && count <= range->most.value_or(range->least);
}

bool has_size(const QueueEntry& entry, const Arguments& arguments) {
  const auto limit = [&](const char* option) {
    return std::chrono::minutes{value_of(option, sbatch::parse_minutes(arguments.get(option)))};
  };
  const char* const most = arguments.has("timelimit-max") ? "timelimit-max" : "timelimit-min";
  return is_within(arguments, "nnodes", entry.size().nodes) &&
         is_within(arguments, "ncpus", entry.size().cpus) &&
         (!arguments.has("timelimit-min") || entry.time_limit() >= limit("timelimit-min")) &&
         (!arguments.has(most) || entry.time_limit() <= limit(most));
}

}  // namespace

void apply_filters(std::vector<QueueEntry>& entries, const Arguments& arguments, Queue& queue) {
  const bool means_market = names_whole_market(arguments, queue);
  const auto is_in_cluster = [&](const ledger::Job& job) {
    return admits(arguments, "clusters", "all") || (means_market && job.labels.clusters.empty()) ||
           admits_any(arguments, "clusters", {job.site, job.labels.clusters}) ||
           job.labels.clusters == "all";
  };
  std::erase_if(entries, [&](const QueueEntry& entry) {
    return !has_owner(entry, arguments) || !has_names(entry, arguments) ||
           !has_size(entry, arguments) || !is_in_cluster(*entry.job);
  });
}

}  // namespace spillway::cli::slurm_commands
