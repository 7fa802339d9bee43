// What a job asks of Slurm, in sbatch's terms. An unset field is an option that was not given.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/json.hpp"

namespace spillway {

enum class Per { node, cpu, gpu, job, task, socket };
constexpr auto names_of(Per) { return words("node", "cpu", "gpu", "job", "task", "socket"); }

struct Memory {
  std::int64_t mib = 0;  // 0 for each node means all of it.
  Per per = Per::node;   // node, cpu or gpu
  bool operator==(const Memory&) const = default;
};
void describe(Json& json, Memory& memory);

struct Gpus {
  std::string type;  // Empty for any.
  std::int64_t count = 1;
  Per per = Per::node;   // node, job, task or socket
  bool as_gres = false;  // Asked for with --gres, which sets no variable in the job.
  bool operator==(const Gpus&) const = default;
};
void describe(Json& json, Gpus& gpus);

// Where tasks lie within their nodes. The words are sbatch's.
struct Placement {
  std::optional<std::int64_t> sockets_per_node;
  std::optional<std::int64_t> threads_per_core;
  std::optional<std::int64_t> tasks_per_socket;
  std::optional<std::int64_t> tasks_per_core;
  std::optional<std::int64_t> tasks_per_gpu;
  std::string hint;
  std::string distribution;
  std::string gpu_bind;
  std::string gres_flags;

  bool operator==(const Placement&) const = default;
};
void describe(Json& json, Placement& placement);

struct Resources {
  std::optional<std::int64_t> nodes;
  std::optional<std::int64_t> nodes_max;  // Only for a range; `nodes` alone is exact.
  std::optional<std::int64_t> tasks;
  std::optional<std::int64_t> tasks_per_node;
  std::optional<std::int64_t> cpus_per_task;
  std::optional<std::int64_t> cpus_per_gpu;
  std::optional<Memory> memory;
  std::optional<Gpus> gpus;
  std::optional<std::int64_t> minutes;  // 0 is unlimited, until a quote settles it.
  bool exclusive = false;
  std::string constraint;
  std::vector<Gpus> more_gpus;  // The same GPUs, counted in further ways.
  Placement placement;
  bool operator==(const Resources&) const = default;
};
void describe(Json& json, Resources& resources);

// The same request as Slurm understands it: with the nodes and tasks that its GPU counts imply, and
// its GPUs counted once, for each job, node or task. It fails if the counts contradict each other.
Result<Resources> spelled_out(Resources asked);

}  // namespace spillway
