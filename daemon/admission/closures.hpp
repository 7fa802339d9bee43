// Why the site takes no new work just now, whatever room it has. Empty text means that it does.
#pragma once

#include <string>

#include "daemon/context.hpp"

namespace spillway {

std::string site_closure(const Context& context);
std::string partition_closure(const Context& context, const std::string& partition);

// What also bears on jobs that are already in Slurm: the tenant's or the partition's.
std::string own_closure(const Context& context, const QueueKey& queue);

inline std::string closure(const Context& context, const QueueKey& queue) {
  const std::string why = site_closure(context);
  return why.empty() ? own_closure(context, queue) : why;
}

inline QueueKey queue_of(const Job& job) {
  return {job.row.market, job.row.tenant, job.row.partition, job.row.need.track};
}

}  // namespace spillway
