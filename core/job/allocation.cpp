#include "core/job/allocation.hpp"

namespace spillway {

std::int64_t gpu_count(const Allocation& allocation) {
  std::int64_t total = 0;
  for (const auto& [type, count] : allocation.gpus) total += count;
  return total;
}

void describe(Json& json, Allocation& allocation) {
  json.field("nodes", allocation.nodes);
  json.field("cpus", allocation.cpus);
  json.field("memory_mib", allocation.memory_mib);
  json.sparse("gpus", allocation.gpus);
}

}  // namespace spillway
