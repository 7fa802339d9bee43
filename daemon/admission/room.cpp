#include "daemon/admission/room.hpp"

#include <algorithm>

#include "core/pricing/sizing.hpp"

namespace spillway {
namespace {

void take(std::int64_t& wanted, std::int64_t& had) {
  const std::int64_t taken = std::min(wanted, had);
  wanted -= taken;
  had -= taken;
}

// Heads fill one node after another, starting with those of the shape `first`.
Partition left_by(Allocation heads, Partition partition, std::size_t first, bool whole_nodes) {
  std::swap(partition.shapes.front(), partition.shapes.at(first));
  std::int64_t gpus = gpu_count(heads);
  std::vector<NodeShape> left;
  for (NodeShape& shape : partition.shapes) {
    for (; shape.count > 0 && (heads.cpus > 0 || heads.memory_mib > 0); --shape.count) {
      NodeShape node = shape;
      node.count = 1;
      take(heads.cpus, node.cpus);
      take(heads.memory_mib, node.memory_mib);
      for (auto& [type, count] : node.gpus) take(gpus, count);
      if (!whole_nodes && node.cpus > 0 && node.memory_mib > 0) left.push_back(std::move(node));
    }
    if (shape.count > 0) left.push_back(std::move(shape));
  }
  partition.shapes = std::move(left);
  return partition;
}

}  // namespace

Amounts capacity_of(const Partition& partition) {
  Amounts sum;
  for (const NodeShape& shape : partition.shapes) {
    sum[resource::cpus] += shape.count * shape.cpus;
    sum[resource::memory] += shape.count * shape.memory_mib;
    for (const auto& [type, count] : shape.gpus) sum[resource::gpus] += shape.count * count;
  }
  return sum;
}

bool leaves_nodes(const Allocation& heads, std::int64_t nodes, const Partition& partition) {
  return std::ranges::all_of(partition.shapes, [&](const NodeShape& shape) {
    const std::int64_t spare = shape.count - nodes;
    return heads.cpus <= spare * shape.cpus && heads.memory_mib <= spare * shape.memory_mib;
  });
}

bool fits_beside(const Allocation& heads, const Resources& asked, const Partition& partition) {
  const auto implied = spelled_out(asked);
  // Then it is not the heads that keep it out.
  if (!implied || !implied->memory || !largest_allocation(*implied, partition)) return true;
  const bool whole_nodes = asked.exclusive || partition.whole_nodes || implied->memory->mib == 0;
  for (std::size_t first = 0; first < partition.shapes.size(); ++first) {
    if (largest_allocation(*implied, left_by(heads, partition, first, whole_nodes))) return true;
  }
  return false;
}

}  // namespace spillway
