// Keeps one tenant's jobs from filling the workspace, and finds the runs that a full one broke.
// Looking at the free space is cheap, so a tenant's files are counted only once enough has gone.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "core/ports/workspace.hpp"
#include "daemon/monitor/workspace_watch.hpp"
#include "daemon/state/audit_log.hpp"
#include "daemon/state/job_table.hpp"
#include "daemon/state/slurm_view.hpp"

namespace spillway {

class DiskWatch {
 public:
  DiskWatch(const Clock& clock, Workspace& workspace, const Site& site, const SlurmView& slurm,
            JobTable& jobs, AuditLog& audit, WorkspaceWatch& workspace_watch)
      : clock_(clock),
        workspace_(workspace),
        site_(site),
        slurm_(slurm),
        jobs_(jobs),
        audit_(audit),
        workspace_watch_(workspace_watch) {}

  // Whether a run of the job has failed, and it is not yet known whether a disk was full then. Once
  // that is known, it excuses the wrappers that gave up for it.
  bool holds_up(Job& job);

  // For a task that is about to get this outcome.
  void excuse_if_broken(const Job& job, Task& task, Status& outcome) const;

  void act();
  [[nodiscard]] std::string problem() const;

 private:
  // By Slurm's clock, from the last look that found room to the next.
  struct FullSpell {
    Timestamp from;
    std::optional<Timestamp> until;
    Timestamp last_seen;
    std::map<std::string, bool> is_suspect;  // Of the tenants that were counted meanwhile.
    bool has_culprit = false;                // One was over its quota.
  };
  struct Writer {
    bool counting = false;
    std::int64_t headroom = 0;
    std::int64_t consumed = 0;  // Of the file systems, by anyone, since its last count.
    Ticks counted_at{};
    Ticks rest_until{};
  };
  struct Wait {
    std::int64_t view = 0;
    Ticks since{};
  };

  [[nodiscard]] bool was_broken(const Job& job, const Run& run) const;
  void take(const Space& space, Timestamp asked_at);
  [[nodiscard]] bool is_count_due(const std::string& tenant, const Writer& writer) const;
  void count(const JobFolder& tenant, Writer& writer);
  void stop_jobs_of(const std::string& tenant, const Error& excess);
  void wake_waiting();
  [[nodiscard]] bool is_full() const { return !spells_.empty() && !spells_.back().until; }

  const Clock& clock_;
  Workspace& workspace_;
  const Site& site_;
  const SlurmView& slurm_;
  JobTable& jobs_;
  AuditLog& audit_;
  WorkspaceWatch& workspace_watch_;
  std::map<std::string, Writer> writers_;  // The tenants that have had running jobs.
  std::map<Digest, Wait> waits_;
  std::deque<FullSpell> spells_;
  std::optional<Space> space_;
  Timestamp had_room_at_;
  std::int64_t looked_after_view_ = -1;
  Ticks look_at_{};
  std::int64_t counting_ = 0;
};

}  // namespace spillway
