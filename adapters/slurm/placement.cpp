#include "adapters/slurm/placement.hpp"

#include <algorithm>

#include "core/pricing/sizing.hpp"

namespace spillway::slurm {
namespace {

// The most that a job could use of one node, in its own count of CPUs.
struct Portion {
  std::int64_t gpus = 0;
  std::int64_t cpus = 0;
  NodeIndex node = 0;
  auto operator<=>(const Portion&) const = default;
};

bool is_wanted(const Ask& ask, const std::string& gpu_type) {
  return ask.gpus > 0 && (ask.gpu_type.empty() || ask.gpu_type == gpu_type);
}

Portion portion_of(const Ask& ask, const NodeSize& size, const Allocation& free) {
  Portion portion{.cpus = free.cpus};
  for (const auto& [type, count] : free.gpus) portion.gpus += is_wanted(ask, type) ? count : 0;
  if (ask.cpu_memory_mib > 0)
    portion.cpus = std::min(free.cpus, free.memory_mib / ask.cpu_memory_mib);
  if (ask.uses_whole_cores) portion.cpus = std::min(portion.cpus, free.cpus / size.core_cpus);
  if (ask.node_cpus_max > 0) portion.cpus = std::min(portion.cpus, ask.node_cpus_max);
  portion.cpus -= portion.cpus % ask.task_cpus;
  const std::int64_t memory = ask.takes_all_memory ? size.whole.memory_mib : ask.node_memory_mib;
  const bool fits = portion.cpus >= ask.node_cpus_min && portion.gpus >= ask.node_gpus_min &&
                    free.memory_mib >= memory &&
                    (!ask.is_exclusive || free.cpus >= size.whole.cpus);
  return fits ? portion : Portion{};
}

// A job that fits one node gets the fullest. Any other gets the emptiest, as few as will do.
std::vector<Portion> choose(const Ask& ask, std::vector<Portion> portions) {
  std::ranges::sort(portions);
  const auto suffices = [&](const Portion& sum) {
    return sum.cpus >= ask.cpus && sum.gpus >= ask.gpus;
  };
  if (ask.nodes_min <= 1 && ask.required.empty()) {
    const auto single = std::ranges::find_if(portions, suffices);
    if (single != portions.end()) return {*single};
  }
  std::ranges::reverse(portions);
  const auto others = std::ranges::stable_partition(portions, [&](const Portion& each) {
    return std::ranges::binary_search(ask.required, each.node);
  });
  if (portions.size() - others.size() < ask.required.size()) return {};
  Portion sum;
  for (std::int64_t count = 1; count <= std::ssize(portions); ++count) {
    const Portion& next = portions[static_cast<std::size_t>(count - 1)];
    sum.cpus += next.cpus;
    sum.gpus += next.gpus;
    if (count >= std::max(ask.nodes_min, std::ssize(ask.required)) && suffices(sum))
      return {portions.begin(), portions.begin() + count};
    if (count == ask.nodes_max) break;
  }
  return {};
}

Allocation held_of(const Ask& ask, Portion used, const NodeSize& size, const Allocation& free) {
  if (ask.is_exclusive) return free;
  const std::int64_t cores =
      ask.uses_whole_cores ? used.cpus : divide_up(used.cpus, size.core_cpus);
  Allocation held{.cpus = std::min(cores * size.core_cpus, free.cpus)};
  held.memory_mib = std::min(ask.node_memory_mib + held.cpus * ask.cpu_memory_mib, free.memory_mib);
  if (ask.takes_all_memory) held.memory_mib = free.memory_mib;
  for (const auto& [type, count] : free.gpus) {
    if (is_wanted(ask, type)) used.gpus -= held.gpus[type] = std::min(count, used.gpus);
  }
  return held;
}

void add(Room& room, const Holding& holding, std::int64_t sign) {
  for (const auto& [node, held] : holding) {
    Allocation& free = room.at(node);
    free.cpus += sign * held.cpus;
    free.memory_mib += sign * held.memory_mib;
    for (const auto& [type, count] : held.gpus) free.gpus[type] += sign * count;
  }
}

}  // namespace

void take(Room& room, const Holding& holding) { add(room, holding, -1); }

void give_back(Room& room, const Holding& holding) { add(room, holding, 1); }

std::optional<Holding> place(const Ask& ask, std::span<const NodeIndex> nodes,
                             std::span<const NodeSize> sizes, const Room& room) {
  std::vector<Portion> portions;
  for (const NodeIndex node : nodes) {
    const Portion portion = portion_of(ask, sizes[node], room.at(node));
    if (portion.cpus > 0) portions.push_back({portion.gpus, portion.cpus, node});
  }
  const std::vector<Portion> chosen = choose(ask, std::move(portions));
  if (chosen.empty()) return std::nullopt;

  std::int64_t more_cpus =
      std::max<std::int64_t>(ask.cpus - std::ssize(chosen) * ask.node_cpus_min, 0);
  std::int64_t more_gpus =
      std::max<std::int64_t>(ask.gpus - std::ssize(chosen) * ask.node_gpus_min, 0);
  Holding holding;
  for (Portion used : chosen) {
    used.cpus = std::min(used.cpus, ask.node_cpus_min + more_cpus);
    used.gpus = std::min(used.gpus, ask.node_gpus_min + more_gpus);
    more_cpus -= used.cpus - ask.node_cpus_min;
    more_gpus -= used.gpus - ask.node_gpus_min;
    holding.emplace_back(used.node, held_of(ask, used, sizes[used.node], room.at(used.node)));
  }
  return holding;
}

}  // namespace spillway::slurm
