#include "cli/slurm_commands/scontrol_show.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "cli/framework/wording.hpp"
#include "cli/slurm_commands/offers.hpp"
#include "cli/slurm_commands/times.hpp"
#include "core/base/input_limits.hpp"

namespace spillway::cli::slurm_commands {

Words job_record(const QueueEntry& entry) {
  const ledger::Job& job = *entry.job;
  const Resources& asked = job.resources;
  const Allocation size = entry.size();
  const Memory memory = asked.memory.value_or(Memory{});

  const std::string array =
      job.array ? fmt::format(" ArrayJobId={} ArrayTaskId={}", job.id, entry.task_ids()) : "";
  return {
      fmt::format("JobId={}{} JobName={}", entry.raw_id(), array, job.name),
      fmt::format("UserId={}({}) GroupId={}({})", entry.user, geteuid(), entry.group(), getegid()),
      fmt::format("Priority={} Nice=0 Account={} QOS={}", job.on_hold ? 0 : 1,
                  or_null(job.labels.account), or_null(job.labels.qos)),
      fmt::format("JobState={} Reason={} Dependency={}", entry.queue_state().word, entry.reason(),
                  entry.dependencies()),
      fmt::format("BatchFlag=1 ExitCode={}", to_string(entry.script_exit_code())),
      fmt::format("RunTime={} TimeLimit={} TimeMin=N/A", format_duration(entry.elapsed()),
                  format_duration(entry.time_limit())),
      fmt::format("SubmitTime={}", local_time(job.posted_at, "")),
      fmt::format("StartTime={} EndTime={} Deadline=N/A", local_time(entry.start(), "Unknown"),
                  local_time(entry.end(), "Unknown")),
      fmt::format("Partition={}", job.partition),
      fmt::format("NodeList={}", entry.nodes()),
      fmt::format("NumNodes={} NumCPUs={} NumTasks={} CPUs/Task={}", size.nodes, size.cpus,
                  entry.task_count(), asked.cpus_per_task.value_or(1)),
      fmt::format("TRES={}", entry.tres(size)),
      fmt::format("MinMemory{}={}", memory.per == Per::cpu ? "CPU" : "Node", size_of(memory.mib)),
      fmt::format("Features={}", or_null(asked.constraint)),
      fmt::format("WorkDir={}", or_null(job.places.folder)),
      fmt::format("Comment={}", or_null(entry.comment())),
      fmt::format("StdErr={}", entry.error()),
      fmt::format("StdIn={}", entry.input()),
      fmt::format("StdOut={}", entry.output())};
}

Words partition_record(const ledger::Offer& offer, const Partition& partition) {
  Allocation all;
  for (const NodeShape& shape : partition.shapes) {
    all.nodes += shape.count;
    all.cpus += shape.count * shape.cpus;
    all.memory_mib += shape.count * shape.memory_mib;
    for (const auto& [type, count] : shape.gpus) all.gpus[type] += shape.count * count;
  }
  const auto time = [](std::int64_t count) { return format_duration(std::chrono::minutes{count}); };
  const Memory& memory = partition.default_memory;
  const std::int64_t most = partition.max_memory_per_cpu_mib;
  return {"PartitionName=" + partition.name,
          "AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL",
          fmt::format("AllocNodes=ALL Default={} QoS=N/A", partition.is_default ? "YES" : "NO"),
          fmt::format("DefaultTime={} GraceTime={} Hidden=NO", time(partition.default_minutes),
                      partition.grace.count()),
          fmt::format("MaxNodes={} MaxTime={} MinNodes=0 MaxCPUsPerNode=UNLIMITED",
                      partition.max_nodes, time(partition.max_minutes)),
          "Nodes=" + offer.offering.site,
          fmt::format("OverSubscribe={} PreemptMode={}", partition.whole_nodes ? "EXCLUSIVE" : "NO",
                      partition.preemptible ? "REQUEUE" : "OFF"),
          fmt::format("State={} TotalCPUs={} TotalNodes={}",
                      is_up(offer, partition) ? "UP" : "DOWN", all.cpus, all.nodes),
          fmt::format("DefMemPer{}={} MaxMemPer{}", memory.per == Per::cpu ? "CPU" : "Node",
                      memory.mib > 0 ? std::to_string(memory.mib) : "UNLIMITED",
                      most > 0 ? fmt::format("CPU={}", most) : "Node=UNLIMITED"),
          "TRES=" + QueueEntry{}.tres(all)};
}

Words config_record(const std::vector<ledger::Offer>& offers) {
  std::int64_t array_size = limits::array_tasks;
  for (const ledger::Offer& offer : offers)
    array_size = std::min(array_size, offer.offering.max_array_size);
  const std::map<std::string, std::string> settings{
      {"AccountingStorageEnforce", "none"},
      {"AccountingStorageType", "accounting_storage/slurmdbd"},  // So sacct works.
      {"ClusterName", offers.size() == 1 ? offers.front().offering.site : "market"},
      {"GresTypes", "gpu"},
      {"JobRequeue", "0"},
      {"MaxArraySize", std::to_string(array_size)},
      {"MinJobAge", fmt::format("{} sec", ended_jobs_linger.count())},
      {"SLURM_VERSION", slurm_release}};
  Words lines;
  for (const auto& [key, value] : settings) lines.push_back(fmt::format("{:23} = {}", key, value));
  return lines;
}

}  // namespace spillway::cli::slurm_commands
