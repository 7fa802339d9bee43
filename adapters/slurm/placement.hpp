// Whether a waiting job fits the room that nodes have. It is a plain model of what Slurm would do,
// by CPUs, memory and GPUs. None of this needs libslurm.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/job/allocation.hpp"

namespace spillway::slurm {

using NodeIndex = std::size_t;

struct NodeSize {
  Allocation whole;
  std::int64_t core_cpus = 1;
};

using Room = std::vector<Allocation>;                           // What is free, by node.
using Holding = std::vector<std::pair<NodeIndex, Allocation>>;  // What a job has of each.

void take(Room& room, const Holding& holding);
void give_back(Room& room, const Holding& holding);

struct Ask {
  std::vector<NodeIndex> required;
  std::int64_t nodes_min = 1;
  std::int64_t nodes_max = 0;  // 0 for any, as for `node_cpus_max`.
  std::int64_t cpus = 1;
  std::int64_t task_cpus = 1;
  std::int64_t node_cpus_min = 1;
  std::int64_t node_cpus_max = 0;
  bool uses_whole_cores = false;  // Each of its CPUs takes a core.
  bool is_exclusive = false;
  bool takes_all_memory = false;
  std::int64_t cpu_memory_mib = 0;
  std::int64_t node_memory_mib = 0;
  std::string gpu_type;  // Empty for any.
  std::int64_t gpus = 0;
  std::int64_t node_gpus_min = 0;
};

// What the job would get of these nodes.
std::optional<Holding> place(const Ask& ask, std::span<const NodeIndex> nodes,
                             std::span<const NodeSize> sizes, const Room& room);

}  // namespace spillway::slurm
