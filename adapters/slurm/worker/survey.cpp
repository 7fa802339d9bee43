// Reads what each partition can give.
#include <algorithm>
#include <span>

#include "adapters/slurm/strings.hpp"
#include "adapters/slurm/worker/records.hpp"
#include "adapters/slurm/worker/session.hpp"
#include "core/base/input_limits.hpp"

namespace spillway::slurm {
namespace {

std::int64_t minutes_or_zero(std::uint32_t minutes) { return minutes >= NO_VAL ? 0 : minutes; }

// A partition's memory setting, or else the cluster's.
Memory memory_setting(std::uint64_t own, std::uint64_t shared) {
  const auto is_set = [](std::uint64_t value) {
    return value < NO_VAL64 && (value & ~MEM_PER_CPU) != 0;
  };
  const std::uint64_t value = is_set(own) ? own : shared;
  if (!is_set(value)) return {};
  return {static_cast<std::int64_t>(value & ~MEM_PER_CPU),
          (value & MEM_PER_CPU) != 0 ? Per::cpu : Per::node};
}

// A partition's default for each GPU, or else the cluster's.
std::int64_t gpu_default(const partition_info_t& info, const slurm_conf_t& conf,
                         std::uint16_t type) {
  for (ListBody* list : {info.job_defaults_list, conf.job_defaults_list}) {
    for (const auto* each : elements_of<job_defaults_t>(list)) {
      if (std::cmp_equal(each->type, type)) return static_cast<std::int64_t>(each->value);
    }
  }
  return 0;
}

// Adds what a node could give a job just now.
void add_free(Allocation& free, const node_info_t& node, const NodeShape& shape) {
  if (!takes_jobs(node) || (node.node_state & (NODE_STATE_MAINT | NODE_STATE_RES)) != 0) return;
  const auto [cpus, memory_mib] = allocated_on(node);
  free.nodes += cpus == 0 ? 1 : 0;
  free.cpus += std::max<std::int64_t>(shape.cpus - cpus, 0);
  free.memory_mib += std::max<std::int64_t>(shape.memory_mib - memory_mib, 0);
  ByGpuType used = parse_gres(text(node.gres_used));
  for (const auto& [type, count] : shape.gpus)
    free.gpus[type] += std::max<std::int64_t>(count - used[type], 0);
}

// Without `by_features`, a group has the features of all its nodes.
std::vector<NodeShape> grouped(const std::vector<NodeShape>& nodes, bool by_features) {
  std::vector<NodeShape> groups;
  for (const NodeShape& node : nodes) {
    const auto group = std::ranges::find_if(groups, [&](const NodeShape& other) {
      return std::tie(node.cpus, node.core_cpus, node.memory_mib, node.gpus) ==
                 std::tie(other.cpus, other.core_cpus, other.memory_mib, other.gpus) &&
             (!by_features || node.features == other.features);
    });
    if (group == groups.end()) {
      groups.push_back(node);
      continue;
    }
    ++group->count;
    std::vector<std::string> features;
    std::ranges::set_union(group->features, node.features, std::back_inserter(features));
    group->features = std::move(features);
  }
  return groups;
}

Partition partition_from(const partition_info_t& info, const node_info_msg_t& all_nodes,
                         const slurm_conf_t& conf) {
  const bool whole_sockets = ((info.cr_type ? info.cr_type : conf.select_type_param) & by_socket);
  std::vector<NodeShape> nodes;
  Allocation free;
  for (const NodeIndex index : nodes_in(info.node_inx)) {
    if (index >= all_nodes.record_count) break;
    const node_info_t& node = all_nodes.node_array[index];
    if (node.name != nullptr && node.cpus_efctv > 0)
      add_free(free, node, nodes.emplace_back(shape_of(node, whole_sockets)));
  }
  const Memory most = memory_setting(info.max_mem_per_cpu, conf.max_mem_per_cpu);
  Partition partition{
      .name = info.name,
      .is_default = (info.flags & PART_FLAG_DEFAULT) != 0,
      .max_nodes = std::min<std::int64_t>(info.max_nodes, std::ssize(nodes)),
      .max_minutes = minutes_or_zero(info.max_time),
      .default_minutes = minutes_or_zero(info.default_time),
      .default_memory = memory_setting(info.def_mem_per_cpu, conf.def_mem_per_cpu),
      .default_cpus_per_gpu = gpu_default(info, conf, JOB_DEF_CPU_PER_GPU),
      .default_memory_per_gpu_mib = gpu_default(info, conf, JOB_DEF_MEM_PER_GPU),
      .max_memory_per_cpu_mib = most.per == Per::cpu ? most.mib : 0,
      .whole_nodes = info.max_share == 0 || text(conf.select_type).ends_with("linear"),
      .core_per_task = (conf.select_type_param & one_task_per_core) != 0,
      .shapes = grouped(nodes, true),
      .free = std::move(free)};
  // With no default Slurm gives all of a node's memory, as far as MaxMemPerNode allows.
  if (partition.default_memory.mib == 0) partition.default_memory = most;
  if (partition.shapes.size() > limits::node_shapes) partition.shapes = grouped(nodes, false);
  return partition;
}

// Why no job could be submitted as its own user; empty if they can.
Result<std::string> obstacle_to_tenants(Session& session) {
  if (!session.uses_jwt() || session.has_tenant_tokens() || session.users().empty()) return "";
  const auto token = session.token_of(session.users().front());
  if (!token && token.error().reason != Reason::forbidden) return fail(token.error());
  return token ? "" : to_string(token.error());
}

}  // namespace

Result<Cluster> survey(Session& session) {
  const auto conf = session.load_conf();
  if (!conf) return fail(conf.error());
  const auto nodes = session.load_nodes();
  if (!nodes) return fail(nodes.error());
  const auto listed = session.load_partitions();
  if (!listed) return fail(listed.error());

  Cluster cluster{.version = std::string{text((*conf)->version)},
                  .max_array_size = (*conf)->max_array_sz};
  if (const std::uint16_t* ports = (*conf)->srun_port_range)
    cluster.srun_ports = {ports[0], ports[1]};
  const auto obstacle = obstacle_to_tenants(session);
  if (!obstacle) return fail(obstacle.error());
  const std::span partitions{(*listed)->partition_array, (*listed)->record_count};
  for (const partition_info_t& info : partitions) {
    Partition partition = partition_from(info, **nodes, **conf);
    if (!partition.shapes.empty()) cluster.partitions.push_back(std::move(partition));
    if ((info.flags & PART_FLAG_ROOT_ONLY) != 0) {
      cluster.unusable[info.name] =
          "it has RootOnly=YES, and each job is submitted as its tenant's user";
    }
    if (!obstacle->empty()) cluster.unusable[info.name] = *obstacle;
  }
  if (auto added = add_preemption(cluster, session, **conf, partitions); !added)
    return fail(added.error());
  return cluster;
}

}  // namespace spillway::slurm
