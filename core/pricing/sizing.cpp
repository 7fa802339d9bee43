#include "core/pricing/sizing.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

#include "core/base/input_limits.hpp"

namespace spillway {
namespace {

using Count = std::int64_t;

Count round_up(Count amount, Count unit) { return divide_up(amount, unit) * unit; }

// Nodes of one shape that the job could use, and what each would hold.
struct Usable {
  const NodeShape* shape;
  Count tasks;
  Count gpus;
};

Count gpus_asked_per(const Resources& asked, Per per) {
  return asked.gpus && asked.gpus->per == per ? asked.gpus->count : 0;
}

Count memory_asked_per(const Resources& asked, Per per) {
  return asked.memory->per == per ? asked.memory->mib : 0;
}

bool is_wanted(const Resources& asked, const std::string& gpu_type) {
  return asked.gpus && (asked.gpus->type.empty() || asked.gpus->type == gpu_type);
}

std::optional<Usable> usable(const Resources& asked, const NodeShape& shape) {
  Count gpus = 0;
  for (const auto& [type, count] : shape.gpus) gpus += is_wanted(asked, type) ? count : 0;
  if (asked.cpus_per_gpu) gpus = std::min(gpus, shape.cpus / *asked.cpus_per_gpu);
  if (const Count each = memory_asked_per(asked, Per::gpu); each > 0) {
    gpus = std::min(gpus, shape.memory_mib / each);
  }

  const Count cores = shape.cpus / shape.core_cpus;
  const Placement& placement = asked.placement;
  Count cpus = std::min(shape.cpus, cores * placement.threads_per_core.value_or(shape.cpus));
  if (const Count each = memory_asked_per(asked, Per::cpu); each > 0) {
    cpus = std::min(cpus, shape.memory_mib / each);
  }
  Count tasks = std::min(cpus / asked.cpus_per_task.value_or(1),
                         cores * placement.tasks_per_core.value_or(shape.cpus));
  if (const Count each = gpus_asked_per(asked, Per::task); each > 0) {
    tasks = std::min(tasks, gpus / each);
  }

  const Count tasks_needed = asked.tasks_per_node.value_or(1);
  const Count gpus_needed = std::max<Count>(gpus_asked_per(asked, Per::node), asked.gpus ? 1 : 0);
  if (tasks < std::min(tasks_needed, asked.tasks.value_or(tasks_needed)) || gpus < gpus_needed ||
      memory_asked_per(asked, Per::node) > shape.memory_mib ||
      !may_match(asked.constraint, shape)) {
    return std::nullopt;
  }
  return Usable{&shape, asked.tasks_per_node.value_or(tasks), gpus};
}

// The sum of `amount` over the `nodes` nodes that have most of it.
template <class Amount>
Count best_sum(std::vector<Usable> pool, Count nodes, Amount amount) {
  std::ranges::sort(pool, std::greater{}, amount);
  Count sum = 0;
  for (const Usable& each : pool) {
    const Count taken = std::min(nodes, each.shape->count);
    sum += taken * std::invoke(amount, each);
    nodes -= taken;
  }
  return sum;
}

// Without a node count, Slurm may put each task, or else each GPU, on a node of its own. It takes
// no more whole nodes than it needs.
Count most_nodes(const Resources& asked, const std::vector<Usable>& pool, bool whole_nodes) {
  const Count job_gpus = gpus_asked_per(asked, Per::job);
  Count nodes = asked.tasks.value_or(std::max<Count>(job_gpus, 1));
  if (asked.nodes || asked.nodes_max) {
    nodes = asked.nodes_max ? *asked.nodes_max : *asked.nodes;
  } else if (whole_nodes || (asked.tasks && asked.tasks_per_node)) {
    const Count tasks_least = std::min(std::ranges::min(pool, {}, &Usable::tasks).tasks,
                                       asked.placement.tasks_per_socket.value_or(limits::tasks));
    const Count gpus_least = std::max<Count>(std::ranges::min(pool, {}, &Usable::gpus).gpus, 1);
    nodes =
        std::max(divide_up(asked.tasks.value_or(1), tasks_least), divide_up(job_gpus, gpus_least));
  }
  return std::min(nodes, asked.tasks.value_or(nodes));
}

Count most_cpus(const Resources& asked, const Partition& partition, const std::vector<Usable>& pool,
                Count nodes, Count tasks, Count gpus) {
  const auto [smallest_core, core] = std::ranges::minmax(
      pool | std::views::transform([](const Usable& each) { return each.shape->core_cpus; }));
  const Count memory_cap = partition.max_memory_per_cpu_mib;

  Count per_task = asked.cpus_per_task.value_or(1);
  if (memory_cap > 0) {
    per_task *= std::max<Count>(divide_up(memory_asked_per(asked, Per::cpu), memory_cap), 1);
    per_task = std::min(per_task, std::ranges::max(pool, {}, [](const Usable& each) {
                                    return each.shape->cpus;
                                  }).shape->cpus);
  }
  const Placement& placement = asked.placement;
  if (partition.core_per_task || placement.tasks_per_core || placement.tasks_per_socket) {
    per_task = round_up(per_task, core);
  }
  const Count per_gpu = asked.cpus_per_gpu.value_or(partition.default_cpus_per_gpu);
  Count cpus = std::max(tasks * per_task, gpus * per_gpu);
  // Each node gets the larger of the two, and the tasks may lie on other nodes than the GPUs.
  if (nodes > 1 && per_gpu > 0) cpus = tasks * per_task + gpus * per_gpu;
  if (memory_cap > 0) {
    cpus = std::max(cpus, nodes * divide_up(memory_asked_per(asked, Per::node), memory_cap));
  }
  // Threads that the job does not want still come with their cores.
  if (placement.threads_per_core && *placement.threads_per_core < core) cpus *= core;
  cpus += nodes * core * (placement.sockets_per_node.value_or(1) - 1);
  // Each node may round its share up to whole cores.
  cpus += nodes * (core - 1);
  return smallest_core == core ? cpus / core * core : cpus;
}

ByGpuType dearest_gpus(const Resources& asked, const Prices& prices,
                       const std::vector<Usable>& pool, Count nodes, Count gpus, bool whole_nodes) {
  std::vector<ByGpuType> choices{{}};
  for (const Usable& each : pool) {
    if (whole_nodes) choices.emplace_back();
    for (const auto& [type, count] : each.shape->gpus) {
      if (whole_nodes) {
        choices.back()[type] = count * nodes;
      } else if (is_wanted(asked, type)) {
        choices.push_back({{type, gpus}});
      }
    }
  }
  return std::ranges::max(choices, {}, [&](const ByGpuType& choice) {
    const Allocation allocation{.gpus = choice};
    return std::pair{cost_of(held_for(allocation, 3600), prices), gpu_count(allocation)};
  });
}

}  // namespace

bool may_match(std::string_view constraint, const NodeShape& shape) {
  const bool any = constraint.contains('|');
  if (constraint.empty() ||
      constraint.find_first_of(any ? "&,[]()*" : "[]()*") != std::string::npos) {
    return true;
  }
  for (std::size_t from = 0; from <= constraint.size();) {
    const std::size_t end = std::min(constraint.find_first_of("&,|", from), constraint.size());
    const bool has = std::ranges::count(shape.features, constraint.substr(from, end - from)) > 0;
    if (has == any) return any;
    from = end + 1;
  }
  return !any;
}

std::optional<Allocation> largest_allocation(const Resources& asked, const Partition& partition) {
  std::vector<Usable> pool;
  Count pool_nodes = 0;
  for (const NodeShape& shape : partition.shapes) {
    if (const auto each = usable(asked, shape)) {
      pool.push_back(*each);
      pool_nodes += shape.count;
    }
  }
  if (pool.empty()) return std::nullopt;

  const bool whole_nodes = asked.exclusive || partition.whole_nodes;
  const Count nodes =
      std::min({most_nodes(asked, pool, whole_nodes), pool_nodes, partition.max_nodes});
  const Count nodes_least = std::min(asked.nodes.value_or(1), asked.tasks.value_or(pool_nodes + 1));
  if (nodes < nodes_least || best_sum(pool, nodes, &Usable::tasks) < asked.tasks.value_or(1) ||
      best_sum(pool, nodes, &Usable::gpus) < gpus_asked_per(asked, Per::job)) {
    return std::nullopt;
  }

  const Count tasks =
      std::max(asked.tasks.value_or(nodes), nodes * asked.tasks_per_node.value_or(0));
  const Count gpus = gpus_asked_per(asked, Per::job) + gpus_asked_per(asked, Per::node) * nodes +
                     gpus_asked_per(asked, Per::task) * tasks;
  Allocation largest{
      .nodes = nodes,
      .cpus = best_sum(pool, nodes, [](const Usable& each) { return each.shape->cpus; }),
      .memory_mib =
          best_sum(pool, nodes, [](const Usable& each) { return each.shape->memory_mib; }),
      .gpus = dearest_gpus(asked, partition.prices, pool, nodes, gpus, whole_nodes)};

  const bool all_memory = asked.memory->mib == 0;
  const bool memory_takes_all_cpus = all_memory && partition.max_memory_per_cpu_mib > 0;
  if (!whole_nodes && !memory_takes_all_cpus) {
    largest.cpus = std::min(largest.cpus, most_cpus(asked, partition, pool, nodes, tasks, gpus));
  }
  if (!all_memory) {
    const Count memory = memory_asked_per(asked, Per::node) * nodes +
                         memory_asked_per(asked, Per::cpu) * largest.cpus +
                         memory_asked_per(asked, Per::gpu) * gpu_count(largest);
    largest.memory_mib = std::min(largest.memory_mib, memory);
  }
  return largest;
}

}  // namespace spillway
