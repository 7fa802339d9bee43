#include "daemon/admission/closures.hpp"

#include <fmt/format.h>

#include "daemon/admission/rules.hpp"

namespace spillway {

std::string site_closure(const Context& context) {
  if (const Maintenance* window =
          window_at(context.site.config.maintenance, context.ports.clock.now())) {
    return fmt::format("the site is down for maintenance until {}{}{}", to_rfc3339(window->end),
                       window->reason.empty() ? "" : ": ", window->reason);
  }
  return context.regime.controls().draining
             ? "the site is draining, and admits no job until its operator resumes it"
             : "";
}

std::string partition_closure(const Context& context, const std::string& partition) {
  const Config& config = context.site.config;
  const auto found = config.partitions.find(partition);
  if (found == config.partitions.end()) return {};
  const Config::Partition& offered = found->second;
  if (!is_open(offered.hours, config.site.time_zone, context.ports.clock.now())) {
    return fmt::format("partition '{}' takes jobs only in the hours {} ({})", partition,
                       offered.hours.text, config.site.time_zone);
  }
  if (offered.max_local_pending &&
      amount_of(context.local_pending, partition) > *offered.max_local_pending) {
    return fmt::format("partition '{}' takes no jobs while more than {} of the site's own wait",
                       partition, *offered.max_local_pending);
  }
  return {};
}

std::string own_closure(const Context& context, const QueueKey& queue) {
  if (context.regime.controls().suspended.contains(queue.tenant)) {
    return fmt::format("the site's operator has suspended tenant {}", queue.tenant);
  }
  return partition_closure(context, queue.partition);
}

}  // namespace spillway
