#include "cli/slurm_commands/nodes.hpp"

#include <fmt/format.h>

#include "cli/slurm_commands/offers.hpp"
#include "cli/slurm_commands/times.hpp"
#include "core/base/input_limits.hpp"

namespace spillway::cli::slurm_commands {
namespace {

using std::to_string;
using R = const Nodes&;
using Text = std::string;

Text site(R r) { return r.offer->offering.site; }
Text minutes(std::int64_t count) { return brief_duration(std::chrono::minutes{count}); }
Text listed(const Words& words) { return or_null(fmt::to_string(fmt::join(words, ","))); }
Text features(R r) { return listed(r.shape->features); }

Text gres(const ByGpuType& gpus) {
  Words items;
  for (const auto& [type, count] : gpus)
    items.push_back(fmt::format("gpu:{}{}", type == untyped_gpu ? "" : type + ":", count));
  return listed(items);
}

Text names(R r) {
  if (r.idle + r.busy == 0) return {};
  return r.name.empty() ? site(r) : r.name;
}

Text sharing(R r) { return r.partition->whole_nodes ? "EXCLUSIVE" : "NO"; }

// clang-format off
constexpr auto fields = std::to_array<Field<Nodes>>({
    {'P', "partition",         "PARTITION",         [](R r) { return r.partition->name + (r.partition->is_default ? "*" : ""); }},
    {'R', "partitionname",     "PARTITION",         [](R r) { return r.partition->name; }},
    {'a', "available",         "AVAIL",             [](R r) { return Text{is_up(*r.offer, *r.partition) ? "up" : "down"}; }},
    {'l', "time",              "TIMELIMIT",         [](R r) { return minutes(r.partition->max_minutes); }},
    {'L', "defaulttime",       "DEFAULTTIME",       [](R r) { return minutes(r.partition->default_minutes); }},
    {'s', "size",              "JOB_SIZE",          [](R r) { return fmt::format("1-{}", r.partition->max_nodes); }},
    {'h', "oversubscribe",     "OVERSUBSCRIBE",     sharing},
    {'t', "statecompact",      "STATE",             [](R r) { return Text{r.state.code}; }},
    {'T', "statelong",         "STATE",             [](R r) { return Text{r.state.word}; }},
    {'N', "nodelist",          "NODELIST",          names},
    {'V', "cluster",           "CLUSTER",           site},
    {'c', "cpus",              "CPUS",              [](R r) { return to_string(r.shape->cpus); }},
    {'m', "memory",            "MEMORY",            [](R r) { return to_string(r.shape->memory_mib); }},
    {'G', "gres",              "GRES",              [](R r) { return gres(r.shape->gpus); }},
    {'f', "features",          "AVAIL_FEATURES",    features},
    {'b', "features_act",      "ACTIVE_FEATURES",   features},
    {'D', "nodes",             "NODES",             [](R r) { return to_string(r.idle + r.busy); }},
    {'A', "nodeai",            "NODES(A/I)",        [](R r) { return fmt::format("{}/{}", r.busy, r.idle); }},
    {'F', "nodeaiot",          "NODES(A/I/O/T)",    [](R r) { return fmt::format("{}/{}/0/{}", r.busy, r.idle, r.busy + r.idle); }},
    {'C', "cpusstate",         "CPUS(A/I/O/T)",     [](R r) { return fmt::format("{}/{}/0/{}", r.cpus - r.free_cpus, r.free_cpus, r.cpus); }},
    {'n', "nodehost",          "HOSTNAMES",         names},
    {'o', "nodeaddr",          "NODE_ADDR",         names},
    {0,   "gresused",          "GRES_USED",         [](R r) { return gres(r.used_gpus); }},
    {0,   "share",             "OVERSUBSCRIBE",     sharing},
    {0,   "statecomplete",     "STATECOMPLETE",     [](R r) { return Text{r.state.word}; }},
    {'Z', "threads",           "THREADS",           [](R r) { return to_string(r.shape->core_cpus); }},
    {'M', "preemptmode",       "PREEMPT_MODE",      [](R r) { return Text{r.partition->preemptible ? "REQUEUE" : "OFF"}; }},
    {'E', "reason",            "REASON",            [](R r) { return r.partition->closed.empty() ? "none" : r.partition->closed; }},
    {'r', "root",              "ROOT",              nullptr, "no"},
    {'g', "groups",            "GROUPS",            nullptr, "all"},
    {'B', "maxcpuspernode",    "MAX_CPUS_PER_NODE", nullptr, "UNLIMITED"},
    {'S', "allocnodes",        "ALLOCNODES",        nullptr, "all"},
    {'d', "disk",              "TMP_DISK",          nullptr, "0"},
    {'w', "weight",            "WEIGHT",            nullptr, "1"},
    {'I', "priorityjobfactor", "PRIO_JOB_FACTOR",   nullptr, "1"},
    {'p', "prioritytier",      "PRIO_TIER",         nullptr, "1"},
    {'H', "timestamp",         "TIMESTAMP",         nullptr, "Unknown"},
    {'u', "user",              "USER",              nullptr, "Unknown"},
    {'U', "userlong",          "USER",              nullptr, "Unknown"},
    {'i', "reservation",       "RESERVATION",       nullptr, ""},
    {'e', "freemem",           "FREE_MEM"},
    {'O', "cpusload",          "CPU_LOAD"},
    {'v', "version",           "VERSION"},
    {'X', "sockets",           "SOCKETS"},
    {'Y', "cores",             "CORES"},
    {'z', "socketcorethread",  "S:C:T"},
    {0,   "allocmem",          "ALLOCMEM"},
    {0,   "comment",           "COMMENT"},
    {0,   "extra",             "EXTRA"},
    {0,   "port",              "PORT"},
});
// clang-format on

}  // namespace

std::vector<Nodes> nodes_of(const ledger::Offer& offer, const Partition& partition) {
  std::vector<Nodes> all;
  Allocation free = partition.free;
  std::vector<Nodes> idle;
  for (const NodeShape& shape : partition.shapes) {
    const std::int64_t count = std::min(shape.count, free.nodes);
    idle.push_back({&offer,
                    &partition,
                    &shape,
                    {"idle", "idle"},
                    count,
                    0,
                    count * shape.cpus,
                    count * shape.cpus});
    free.nodes -= count;
    free.cpus -= count * shape.cpus;
  }
  for (const Nodes& each : idle) {
    const std::int64_t count = each.shape->count - each.idle;
    const std::int64_t cpus = count * each.shape->cpus;
    const std::int64_t left = std::clamp<std::int64_t>(free.cpus, 0, cpus - count);
    free.cpus -= left;
    const State state = left > 0 ? State{"mixed", "mix"} : State{"allocated", "alloc"};
    if (count > 0) all.push_back({&offer, &partition, each.shape, state, 0, count, left, cpus});
  }
  std::ranges::copy_if(idle, std::back_inserter(all), [](R each) { return each.idle > 0; });
  return all;
}

std::vector<Nodes> singly(const std::vector<Nodes>& groups) {
  std::vector<Nodes> all;
  ByGpuType used;
  for (const Nodes& group : groups) {
    for (const auto& [type, count] : group.shape->gpus)
      used[type] += count * (group.idle + group.busy);
  }
  for (const Nodes& group : groups) {
    const std::int64_t count = group.idle + group.busy;
    for (std::int64_t at = 0; at < count && std::ssize(all) < limits::nodes; ++at) {
      Nodes& node = all.emplace_back(group);
      node.name = fmt::format("{}-{}-{}", site(group), group.partition->name, all.size());
      node.idle = group.idle > 0 ? 1 : 0;
      node.busy = 1 - node.idle;
      node.cpus = group.shape->cpus;
      node.free_cpus = (group.free_cpus + at) / count;
      for (const auto& [type, gpus] : group.shape->gpus) {
        const auto& free = group.partition->free.gpus;
        const std::int64_t left = used[type] - (free.contains(type) ? free.at(type) : 0);
        used[type] -= node.used_gpus[type] = std::clamp<std::int64_t>(left, 0, gpus * node.busy);
      }
    }
  }
  return all;
}

std::span<const Field<Nodes>> sinfo_fields() { return fields; }

}  // namespace spillway::cli::slurm_commands
