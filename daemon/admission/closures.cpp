#include "daemon/admission/closures.hpp"

#include <fmt/format.h>

#include "daemon/admission/rules.hpp"
#include "daemon/job/guard.hpp"

namespace spillway {

Explanation Closures::of_maintenance() const {
  const Maintenance* window = window_at(live_config_.site().config.maintenance, clock_.now());
  if (!window) return {};
  return {ReasonCode::maintenance,
          fmt::format("the site is down for maintenance until {}{}{}", to_rfc3339(window->end),
                      window->reason.empty() ? "" : ": ", window->reason)};
}

Explanation Closures::of_hours(const std::string& partition) const {
  const Config& config = live_config_.site().config;
  const auto found = config.partitions.find(partition);
  if (found == config.partitions.end() ||
      is_open(found->second.hours, config.site.time_zone, clock_.now()))
    return {};
  return {ReasonCode::outside_hours,
          fmt::format("partition '{}' takes jobs only in the hours {} ({})", partition,
                      found->second.hours.text, config.site.time_zone)};
}

Explanation Closures::of_site() const {
  if (Explanation why = of_maintenance()) return why;
  if (!workspace_.trouble.empty())
    return {ReasonCode::workspace_unavailable,
            "the site admits no job while " + workspace_.trouble};
  if (!live_config_.controls().draining) return {};
  return {ReasonCode::draining,
          "the site is draining, and admits no job until its operator resumes it"};
}

Explanation Closures::of_partition(const std::string& partition) const {
  const Config& config = live_config_.site().config;
  const auto found = config.partitions.find(partition);
  if (found == config.partitions.end()) return {};
  const Config::Partition& offered = found->second;
  if (Explanation why = of_hours(partition)) return why;
  if (offered.max_local_pending &&
      slurm_.census_of(partition).local_pending > *offered.max_local_pending) {
    return {ReasonCode::local_jobs_waiting,
            fmt::format("partition '{}' takes no jobs while more than {} of the site's own wait",
                        partition, *offered.max_local_pending)};
  }
  return {};
}

Explanation Closures::for_local_jobs(const std::string& partition) const {
  if (live_config_.site().config.policy_of(partition) == LocalJobsPolicy::equal ||
      !slurm_.census_of(partition).is_wanted || !is_on(Guard::local_first))
    return {};
  return {ReasonCode::local_jobs_waiting,
          fmt::format("the site's own users come first, and one waits for nodes of partition '{}'",
                      partition)};
}

Explanation Closures::for_local_jobs(const QueueKey& queue) const {
  const PartitionCensus census = slurm_.census_of(queue.partition);
  // Else the head would idle until its time limit, and the local job with it.
  if (queue.track == Track::child && census.awaits_heads) return {};
  const auto& tenants = live_config_.site().config.tenants;
  const auto tenant = tenants.find(queue.tenant);
  if (tenant != tenants.end() &&
      std::ranges::count(census.reserved_apart, tenant->second.reservation) > 0)
    return {};
  return for_local_jobs(queue.partition);
}

Explanation Closures::of_tenant_or_partition(const QueueKey& queue) const {
  if (live_config_.controls().suspended.contains(queue.tenant)) {
    return {ReasonCode::tenant_suspended,
            fmt::format("the site's operator has suspended tenant {}", queue.tenant)};
  }
  return of_partition(queue.partition);
}

Explanation Closures::of(const QueueKey& queue) const {
  Explanation why = of_site();
  if (!why) why = of_tenant_or_partition(queue);
  return why ? why : for_local_jobs(queue);
}

std::pair<Deferral, Timestamp> Closures::for_length(const Job& job) const {
  const std::string& partition = job.row().partition;
  const Seconds walltime{job.row().need.minutes * 60};
  const Timestamp now = clock_.now();
  const auto opening = open_times_.first_for(partition, walltime, now);
  Deferral deferral;
  // Slurm would drop such a job for good, once it had been requeued too late.
  if (opening && !job.request().spec.requeue) deferral.deadline = opening->until;
  if (opening && opening->from <= now) return {deferral, now};

  deferral.why = of_maintenance();
  if (!deferral.why) deferral.why = of_hours(partition);
  if (!deferral.why) {
    const Opening present =
        open_times_.first_for(partition, -std::chrono::minutes{1}, now).value_or(Opening{});
    deferral.why = {
        present.ends_in_maintenance ? ReasonCode::maintenance : ReasonCode::outside_hours,
        fmt::format("with its time limit of {} it could not end before {} at {}{}",
                    format_duration(walltime),
                    present.ends_in_maintenance ? "maintenance begins" : "the partition closes",
                    to_rfc3339(present.until.value_or(now)),
                    opening ? ", so it waits until " + to_rfc3339(opening->from) : "")};
  }
  return {deferral, opening ? opening->from : now + std::chrono::days{1}};
}

Deferral Closures::deferral_of(const Job& job) const {
  Deferral deferral = for_length(job).first;
  if (!deferral.why) deferral.why = for_local_jobs(queue_of(job));
  if (job.progress().is_leaving)
    deferral.why = {ReasonCode::moving, "the site is giving it up, so that it can move"};
  deferral.is_known = slurm_.census || live_config_.site().config.policy_of(job.row().partition) ==
                                           LocalJobsPolicy::equal;
  return deferral;
}

Explanation Closures::for_more_time(const Job& job, Seconds left) const {
  // A workflow's jobs may start beside a waiting local job, but get no more time.
  QueueKey queue = queue_of(job);
  queue.track = Track::ordinary;
  if (Explanation why = of(queue)) return why;
  const auto opening = open_times_.first_for(queue.partition, left, clock_.now());
  if (opening && opening->from <= clock_.now()) return {};
  const Opening present =
      open_times_.first_for(queue.partition, -std::chrono::minutes{1}, clock_.now())
          .value_or(Opening{});
  return {present.ends_in_maintenance ? ReasonCode::maintenance : ReasonCode::outside_hours,
          fmt::format("the job would then not end before {} at {}",
                      present.ends_in_maintenance ? "maintenance begins" : "the partition closes",
                      to_rfc3339(present.until.value_or(clock_.now())))};
}

}  // namespace spillway
