#include "daemon/admission/closures.hpp"

#include <fmt/format.h>

#include "daemon/admission/rules.hpp"

namespace spillway {

Explanation Closures::of_site() const {
  if (const Maintenance* window = window_at(live_config_.site().config.maintenance, clock_.now())) {
    return {ReasonCode::maintenance,
            fmt::format("the site is down for maintenance until {}{}{}", to_rfc3339(window->end),
                        window->reason.empty() ? "" : ": ", window->reason)};
  }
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
  if (!is_open(offered.hours, config.site.time_zone, clock_.now())) {
    return {ReasonCode::outside_hours,
            fmt::format("partition '{}' takes jobs only in the hours {} ({})", partition,
                        offered.hours.text, config.site.time_zone)};
  }
  if (offered.max_local_pending &&
      amount_of(slurm_.local_pending, partition) > *offered.max_local_pending) {
    return {ReasonCode::local_jobs_waiting,
            fmt::format("partition '{}' takes no jobs while more than {} of the site's own wait",
                        partition, *offered.max_local_pending)};
  }
  return {};
}

Explanation Closures::of_tenant_or_partition(const QueueKey& queue) const {
  if (live_config_.controls().suspended.contains(queue.tenant)) {
    return {ReasonCode::tenant_suspended,
            fmt::format("the site's operator has suspended tenant {}", queue.tenant)};
  }
  return of_partition(queue.partition);
}

Explanation Closures::of(const QueueKey& queue) const {
  const Explanation why = of_site();
  return why ? why : of_tenant_or_partition(queue);
}

}  // namespace spillway
