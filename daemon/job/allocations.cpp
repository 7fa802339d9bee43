#include "daemon/job/allocations.hpp"

#include <algorithm>

namespace spillway {
namespace {

constexpr std::size_t stretches_max = 64;

// Slurm names a GPU's type only in some of its records, and in accounting often not the GPU at all.
Allocation with_gpu_types(const Job& job, const std::vector<Stretch>& earlier,
                          Allocation allocation, const ByGpuType& on_nodes) {
  const bool untyped = allocation.gpus.size() == 1 && allocation.gpus.contains(untyped_gpu);
  if (!untyped && !allocation.gpus.empty()) return allocation;
  const Resources resources = spelled_out(job.request().spec.resources).value();
  const auto& asked = resources.gpus;
  if (!earlier.empty() && !earlier.back().allocation.gpus.empty()) {
    const Allocation& before = earlier.back().allocation;
    if (!untyped || gpu_count(before) == gpu_count(allocation)) allocation.gpus = before.gpus;
    return allocation;
  }
  const bool has_whole_nodes =
      resources.exclusive || (!asked && gpu_count(job.row().need.largest) > 0);
  if (has_whole_nodes && !on_nodes.empty()) {
    allocation.gpus = on_nodes;
    return allocation;
  }
  if (!asked) return allocation;
  std::string type = asked->type;
  if (type.empty() && on_nodes.size() == 1) type = on_nodes.begin()->first;
  const auto& prices = job.request().prices.gpu_hour;
  if (type.empty() && (prices.empty() || prices.contains(untyped_gpu))) type = untyped_gpu;
  if (type.empty()) {
    type =
        std::ranges::min_element(prices, {}, [](const auto& each) { return each.second; })->first;
  }
  std::int64_t least = asked->count;
  if (asked->per == Per::node) least *= allocation.nodes;
  if (asked->per == Per::task) least *= resources.tasks.value_or(allocation.nodes);
  allocation.gpus = {{type, untyped ? gpu_count(allocation) : least}};
  return allocation;
}

// What a run held before it shrank unseen, for want of accounting: as much on each of the nodes
// that it asked for.
Allocation before_shrinking(const Job& job, Allocation held) {
  const std::int64_t now = std::max<std::int64_t>(held.nodes, 1);
  const std::int64_t before = std::max(job.request().spec.resources.nodes.value_or(now), now);
  for (auto& [type, count] : held.gpus) count = count * before / now;
  return {before, held.cpus * before / now, held.memory_mib * before / now, std::move(held.gpus)};
}

}  // namespace

std::vector<Stretch> sizes_shown(const Job& job, const Run& run, const SlurmJob& row) {
  std::vector<Stretch> sizes = run.stretches();
  if (!row.start || row.allocation.cpus <= 0) return sizes;
  if (!row.stretches.empty()) {
    sizes = row.stretches;
    sizes.resize(std::min(sizes.size(), stretches_max));
    // The GPUs on the nodes are those of its last size only.
    const ByGpuType one_type =
        job.request().spec.resources.exclusive ? ByGpuType{} : row.gpus_on_nodes;
    for (Stretch& each : sizes)
      each.allocation = with_gpu_types(job, {}, each.allocation, one_type);
    return sizes;
  }
  Allocation held = with_gpu_types(job, sizes, row.allocation, row.gpus_on_nodes);
  if (sizes.empty()) sizes.push_back({0, row.shrunk_at ? before_shrinking(job, held) : held});
  // A record of the end may show an allocation that is already being given back.
  if (sizes.back().allocation != held && (row.shrunk_at || !has_ended(row.state)) &&
      sizes.size() < stretches_max) {
    const std::int64_t from =
        std::max(row.shrunk_at.value_or(run.seconds()), sizes.back().from_second);
    sizes.push_back({from, std::move(held)});
  }
  return sizes;
}

}  // namespace spillway
