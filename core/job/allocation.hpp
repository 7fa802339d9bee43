// What a run holds.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/base/json.hpp"

namespace spillway {

using ByGpuType = std::map<std::string, std::int64_t>;

// The type under which GPUs count when Slurm names none.
inline constexpr const char* untyped_gpu = "gpu";

// Totals over all of a run's nodes.
struct Allocation {
  std::int64_t nodes = 0;
  std::int64_t cpus = 0;
  std::int64_t memory_mib = 0;
  ByGpuType gpus;
  bool operator==(const Allocation&) const = default;
};
void describe(Json& json, Allocation& allocation);
std::int64_t gpu_count(const Allocation& allocation);

}  // namespace spillway
