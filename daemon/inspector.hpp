// Reads the claims of tasks that Slurm is done with, and gives each its outcome or sends it back
// for another attempt.
#pragma once

#include <map>
#include <set>

#include "daemon/context.hpp"

namespace spillway {

class Archivist;

class Inspector {
 public:
  Inspector(Context& context, const Archivist& archivist)
      : context_(context), archivist_(archivist) {}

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
  void inspect(Job& job);
  void take(Job& job, const ClaimQuery& query, const Claims& claims, const Controller& asked_under);
  void check_live_runs(const Job& job, Task& task, const Finding& finding,
                       const Controller& asked_under) const;
  void judge_presence(const Job& job, Task& task, Run& run, const Finding& finding,
                      const Controller& asked_under) const;

  Context& context_;
  const Archivist& archivist_;
  std::set<Digest> wanted_;
  std::set<Digest> to_fence_;
  std::map<std::string, Outage> outages_;  // By tenant.
};

}  // namespace spillway
