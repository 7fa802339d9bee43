#include "core/job/resources.hpp"

#include <fmt/core.h>

#include <map>

namespace spillway {
namespace {

using Count = std::int64_t;

// Applies Slurm's rules between the ways of counting GPUs, and keeps the first contradiction.
class GpuCounts {
 public:
  explicit GpuCounts(Resources asked) : asked_(std::move(asked)) {}

  Result<Resources> spell_out() && {
    if (asked_.gpus) add(*asked_.gpus);
    for (const Gpus& each : std::exchange(asked_.more_gpus, {})) add(each);
    if (asked_.placement.tasks_per_gpu) count_by_tasks(*asked_.placement.tasks_per_gpu);
    if (has(Per::socket)) count_by_sockets();
    if (has(Per::job) && has(Per::node)) imply_nodes();
    imply(asked_.tasks, Per::job, Per::task, "--ntasks");
    imply(asked_.tasks_per_node, Per::node, Per::task, "--ntasks-per-node");
    if (!problem_.empty()) return fail(Reason::invalid, problem_, "count the GPUs in one way");
    for (const Per per : {Per::job, Per::node, Per::task}) {
      if (has(per)) asked_.gpus = Gpus{type_, counts_.at(per), per};
    }
    return std::move(asked_);
  }

 private:
  [[nodiscard]] bool has(Per per) const { return counts_.contains(per); }

  void require(bool holds, std::string problem) {
    if (!holds && problem_.empty()) problem_ = std::move(problem);
  }

  void add(const Gpus& gpus) {
    require(counts_.empty() || gpus.type == type_, "the job asks for GPUs of two types");
    require(counts_.try_emplace(gpus.per, gpus.count).first->second == gpus.count,
            fmt::format("the job has two counts of GPUs per {}", name_of(gpus.per)));
    type_ = gpus.type;
  }

  // Sets how many of the finer unit make a coarser one, if GPUs are counted for both.
  void imply(std::optional<Count>& units, Per coarser, Per finer, std::string_view option) {
    if (!has(coarser) || !has(finer)) return;
    const Count all = counts_.at(coarser);
    const Count each = counts_.at(finer);
    require(all % each == 0 && units.value_or(all / each) == all / each,
            fmt::format("{} GPU(s) per {} and {} per {} fit no {} that the job allows", all,
                        name_of(coarser), each, name_of(finer), option));
    units = all / each;
  }

  void imply_nodes() {
    const Count implied = counts_.at(Per::job) / counts_.at(Per::node);
    if (asked_.nodes_max && implied >= asked_.nodes && implied <= asked_.nodes_max) {
      asked_.nodes.reset();
    }
    imply(asked_.nodes, Per::job, Per::node, "--nodes");
    asked_.nodes_max.reset();
  }

  void count_by_sockets() {
    auto& sockets = asked_.placement.sockets_per_node;
    imply(sockets, Per::node, Per::socket, "--sockets-per-node");
    require(sockets.has_value(), "--gpus-per-socket needs --sockets-per-node");
    if (problem_.empty()) counts_[Per::node] = counts_.at(Per::socket) * *sockets;
  }

  void count_by_tasks(Count tasks_per_gpu) {
    require(!has(Per::task) && !has(Per::socket) && !asked_.tasks_per_node,
            "--ntasks-per-gpu excludes --gpus-per-task, --gpus-per-socket and --ntasks-per-node");
    if (has(Per::job) || has(Per::node)) {
      const Count gpus =
          has(Per::job) ? counts_.at(Per::job) : counts_.at(Per::node) * asked_.nodes.value_or(1);
      asked_.tasks = gpus * tasks_per_gpu;
      return;
    }
    if (!asked_.tasks && asked_.nodes && !asked_.nodes_max)
      asked_.tasks = *asked_.nodes * tasks_per_gpu;
    require(asked_.tasks && *asked_.tasks % tasks_per_gpu == 0,
            "--ntasks-per-gpu needs --gpus, or an --ntasks that is a multiple of it");
    if (problem_.empty()) counts_[Per::job] = *asked_.tasks / tasks_per_gpu;
  }

  Resources asked_;
  std::map<Per, Count> counts_;
  std::string type_;
  std::string problem_;
};

}  // namespace

Result<Resources> spelled_out(Resources asked) { return GpuCounts{std::move(asked)}.spell_out(); }

void describe(Json& json, Placement& placement) {
  json.object();
  json.sparse("sockets_per_node", placement.sockets_per_node);
  json.sparse("threads_per_core", placement.threads_per_core);
  json.sparse("tasks_per_socket", placement.tasks_per_socket);
  json.sparse("tasks_per_core", placement.tasks_per_core);
  json.sparse("tasks_per_gpu", placement.tasks_per_gpu);
  json.sparse("hint", placement.hint);
  json.sparse("distribution", placement.distribution);
  json.sparse("gpu_bind", placement.gpu_bind);
  json.sparse("gres_flags", placement.gres_flags);
}

void describe(Json& json, Memory& memory) {
  json.field("mib", memory.mib);
  json.field("per", memory.per);
}

void describe(Json& json, Gpus& gpus) {
  json.sparse("type", gpus.type);
  json.field("count", gpus.count);
  json.field("per", gpus.per);
  json.sparse("as_gres", gpus.as_gres);
}

void describe(Json& json, Resources& resources) {
  json.object();
  json.sparse("nodes", resources.nodes);
  json.sparse("nodes_max", resources.nodes_max);
  json.sparse("tasks", resources.tasks);
  json.sparse("tasks_per_node", resources.tasks_per_node);
  json.sparse("cpus_per_task", resources.cpus_per_task);
  json.sparse("cpus_per_gpu", resources.cpus_per_gpu);
  json.sparse("memory", resources.memory);
  json.sparse("gpus", resources.gpus);
  json.sparse("minutes", resources.minutes);
  json.sparse("exclusive", resources.exclusive);
  json.sparse("constraint", resources.constraint);
  json.sparse("more_gpus", resources.more_gpus);
  json.sparse("placement", resources.placement);
}

}  // namespace spillway
