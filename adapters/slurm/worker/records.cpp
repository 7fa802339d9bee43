#include "adapters/slurm/worker/records.hpp"

#include <algorithm>
#include <array>

#include "adapters/slurm/strings.hpp"

namespace spillway::slurm {
namespace {

std::int64_t gpus_in(const char* gres) { return gpu_count({.gpus = parse_gres(text(gres))}); }

// Slurm writes a site's default for each GPU into the same field, but without the prefix.
std::int64_t asked_per_gpu(const char* tres) {
  return text(tres).starts_with("gres") ? gpus_in(tres) : 0;
}

std::int64_t given_or(std::uint16_t value, std::int64_t otherwise) {
  return value == 0 || value >= NO_VAL16 ? otherwise : value;
}

}  // namespace

NodeShape shape_of(const node_info_t& node, bool whole_sockets) {
  // Even with CR_CPU, jobs get whole cores wherever Slurm knows of threads.
  const int blocks = std::max(node.sockets * (whole_sockets ? 1 : node.cores), 1);
  const std::uint64_t reserved = std::min(node.mem_spec_limit, node.real_memory);
  NodeShape shape{.count = 1,
                  .cpus = node.cpus_efctv,
                  .core_cpus = std::clamp<int>(node.cpus / blocks, 1, node.cpus_efctv),
                  .memory_mib = static_cast<std::int64_t>(node.real_memory - reserved),
                  .gpus = parse_gres(text(node.gres))};
  for (const std::string_view feature : items_of(text(node.features))) {
    shape.features.emplace_back(feature);
  }
  std::ranges::sort(shape.features);
  return shape;
}

bool takes_jobs(const node_info_t& node) {
  constexpr std::uint32_t closed = NODE_STATE_DRAIN | NODE_STATE_FAIL | NODE_STATE_NO_RESPOND;
  return (node.node_state & closed) == 0 &&
         is_one_of(static_cast<int>(node.node_state & NODE_STATE_BASE), NODE_STATE_IDLE,
                   NODE_STATE_MIXED, NODE_STATE_ALLOCATED);
}

std::vector<NodeIndex> nodes_in(const std::int32_t* ranges) {
  std::vector<NodeIndex> nodes;
  for (; ranges != nullptr && *ranges >= 0; ranges += 2) {
    for (auto index = ranges[0]; index <= ranges[1]; ++index)
      nodes.push_back(static_cast<NodeIndex>(index));
  }
  return nodes;
}

Demand demand_of(const slurm_job_info_t& record) {
  const Allocation asked = parse_tres(text(record.tres_req_str));
  Demand demand{.partition = std::string{text(record.partition)},
                .minutes = record.time_limit,
                .nodes = std::max<std::int64_t>(asked.nodes, 1),
                .cpus = asked.cpus,
                .throttle = record.array_max_tasks,
                .qos = std::string{text(record.qos)},
                .nice = std::int64_t{record.nice} - NICE_OFFSET};
  ByGpuType types;
  std::string gres;
  for (const char* asked_for :
       {record.tres_per_job, record.tres_per_task, record.tres_per_node, record.tres_per_socket}) {
    types.merge(parse_gres(text(asked_for)));
    gres.append(text(asked_for)).append(",");
  }
  demand.gpu_shares = gpu_shares_in(gres);
  demand.extras = other_gres_in(gres);
  if (!text(record.licenses).empty())
    demand.extras.append(demand.extras.empty() ? "" : ",").append(record.licenses);
  if (text(record.fed_siblings_viable_str) != text(record.cluster))
    demand.siblings = text(record.fed_siblings_viable_str);
  if (types.size() == 1) demand.gpu_type = types.begin()->first;
  const std::int64_t tasks = record.num_tasks < NO_VAL ? record.num_tasks : 1;
  demand.gpus = std::max({gpus_in(record.tres_per_job), gpus_in(record.tres_per_task) * tasks,
                          gpus_in(record.tres_per_node) * demand.nodes,
                          gpus_in(record.tres_per_socket) * demand.nodes});
  demand.cpus = std::max(demand.cpus, asked_per_gpu(record.cpus_per_tres) * demand.gpus);

  // "All of each node's" is 0 here, or a guess: how much that is shows only in the allocation.
  const auto mib = static_cast<std::int64_t>(record.pn_min_memory & ~MEM_PER_CPU);
  if (const std::int64_t per_gpu = asked_per_gpu(record.mem_per_tres); per_gpu > 0) {
    demand.memory_mib = per_gpu * demand.gpus;
  } else if (!text(record.mem_per_tres).empty()) {
    // From 24.11 on, libslurm puts the site's default for a GPU in place of the job's own figure.
    demand.memory_mib = asked.memory_mib;
  } else if (record.pn_min_memory < NO_VAL64) {
    const bool per_cpu = (record.pn_min_memory & MEM_PER_CPU) != 0;
    // No node has 2 PiB, and an owner's wild figure must not overflow.
    demand.memory_mib =
        std::min<std::int64_t>(mib, INT32_MAX) * (per_cpu ? demand.cpus : demand.nodes);
  }
  return demand;
}

Ask ask_of(const slurm_job_info_t& record) {
  const Demand demand = demand_of(record);
  Ask ask{.required = nodes_in(record.req_node_inx),
          .nodes_min = demand.nodes,
          .nodes_max = record.max_nodes < NO_VAL ? record.max_nodes : 0,
          .cpus = std::max<std::int64_t>(demand.cpus, 1),
          .task_cpus = given_or(record.cpus_per_task, 1),
          .uses_whole_cores = record.threads_per_core == 1 || record.ntasks_per_core == 1,
          .is_exclusive =
              is_one_of(int{record.shared}, JOB_SHARED_NONE, JOB_SHARED_USER, JOB_SHARED_MCS),
          .gpu_type = demand.gpu_type == untyped_gpu ? "" : demand.gpu_type,
          .gpus = demand.gpus};
  if (ask.uses_whole_cores && record.num_tasks > 0 && record.num_tasks < NO_VAL)
    ask.cpus = record.num_tasks * ask.task_cpus;
  ask.node_cpus_max = given_or(record.ntasks_per_node, 0) * ask.task_cpus;
  ask.node_cpus_min = std::max(given_or(record.pn_min_cpus, 1), ask.task_cpus);
  if (ask.node_cpus_max > 0) {
    ask.node_cpus_max = std::max(ask.node_cpus_max, ask.node_cpus_min);
    // Slurm may have rounded its count up to whole cores.
    if (ask.nodes_max > 0) ask.cpus = std::min(ask.cpus, ask.nodes_max * ask.node_cpus_max);
  }
  if (ask.gpus > 0) {
    ask.node_gpus_min =
        std::max({gpus_in(record.tres_per_node), gpus_in(record.tres_per_task), std::int64_t{1}});
  }
  if (!text(record.mem_per_tres).empty()) {
    ask.node_memory_mib = demand.memory_mib / demand.nodes;
  } else if (record.pn_min_memory < NO_VAL64) {
    const auto mib = std::min<std::uint64_t>(record.pn_min_memory & ~MEM_PER_CPU, INT32_MAX);
    const bool is_per_cpu = (record.pn_min_memory & MEM_PER_CPU) != 0;
    (is_per_cpu ? ask.cpu_memory_mib : ask.node_memory_mib) = static_cast<std::int64_t>(mib);
    ask.takes_all_memory = mib == 0;
  }
  return ask;
}

// From 24.11 no call tells this, so it is read from the start of Slurm's private record. That start
// is the same from 22.05 to 26.05. Under a later release the CPUs count as evenly spread.
std::int64_t cpus_on(const slurm_job_info_t& record, std::size_t own_node) {
  struct Resources {
    std::array<void*, 2> bitmaps;
    std::uint32_t stretches;  // Of nodes on which it has equally many.
    std::uint16_t* cpus;
    std::uint32_t* nodes;
  };
  constexpr bool is_known = !SPILLWAY_SLURM_SINCE(26, 6);
  const auto* held = is_known ? reinterpret_cast<const Resources*>(record.job_resrcs) : nullptr;
  for (std::uint32_t at = 0; held != nullptr && at < held->stretches; ++at) {
    if (own_node < held->nodes[at]) return held->cpus[at];
    own_node -= held->nodes[at];
  }
  return record.num_cpus / std::max(record.num_nodes, 1U);
}

Holding holding_of(const slurm_job_info_t& record) {
  const Allocation all = parse_tres(text(record.tres_alloc_str));
  const bool is_per_cpu = (record.pn_min_memory & MEM_PER_CPU) != 0 && all.cpus > 0;
  const std::vector<NodeIndex> nodes = nodes_in(record.node_inx);
  Holding holding;
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    Allocation held{.cpus = cpus_on(record, at)};
    held.memory_mib =
        is_per_cpu ? all.memory_mib * held.cpus / all.cpus : all.memory_mib / std::ssize(nodes);
    if (at < record.gres_detail_cnt) held.gpus = parse_gres(text(record.gres_detail_str[at]));
    holding.emplace_back(nodes[at], std::move(held));
  }
  return holding;
}

}  // namespace spillway::slurm
