// Reads the claims of tasks that Slurm is done with, and gives each its outcome or sends it back
// for another attempt.
#pragma once

#include <map>
#include <set>

#include "daemon/monitor/accounting_poller.hpp"
#include "daemon/monitor/disk_watch.hpp"

namespace spillway {

class TaskFinisher {
 public:
  TaskFinisher(const Clock& clock, Workspace& workspace, const Site& site, const SlurmView& slurm,
               JobTable& jobs, const AccountingPoller& accounting, DiskWatch& disk_watch,
               const WorkspaceWatch& workspace_watch)
      : clock_(clock),
        workspace_(workspace),
        site_(site),
        slurm_(slurm),
        jobs_(jobs),
        accounting_(accounting),
        disk_watch_(disk_watch),
        workspace_watch_(workspace_watch) {}

  // Returns the tasks that have just ended.
  std::vector<TaskIndex> conclude(Job& job);

  // Only after a commit: a crash must not hide why a task was fenced.
  void act();

  [[nodiscard]] std::vector<std::string> problems() const;

 private:
  std::optional<Status> conclude(Job& job, Task& task);
  [[nodiscard]] bool claims_overdue(const Job& job) const;
  [[nodiscard]] std::vector<TaskIndex> to_fence_early(const Job& job) const;
  void fence_early(Job& job);
  void note_answer(const std::string& tenant, const Result<Claims>& claims);
  bool inspect_if_due(Job& job);
  void inspect(Job& job);
  void take(Job& job, const ClaimQuery& query, const Claims& claims, const Controller& asked_under);

  const Clock& clock_;
  Workspace& workspace_;
  const Site& site_;
  const SlurmView& slurm_;
  JobTable& jobs_;
  const AccountingPoller& accounting_;
  DiskWatch& disk_watch_;
  const WorkspaceWatch& workspace_watch_;
  std::set<Digest> wanted_;
  std::set<Digest> to_fence_;
  std::map<std::string, Outage> outages_;  // By tenant.
};

}  // namespace spillway
