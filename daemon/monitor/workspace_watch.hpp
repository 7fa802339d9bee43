// Looks at the workspace, says when it is missing or hangs, and finds the runs that it kept
// waiting.
#pragma once

#include <functional>

#include "core/ports/workspace.hpp"
#include "daemon/state/job_table.hpp"
#include "daemon/state/site.hpp"
#include "daemon/state/workspace_view.hpp"

namespace spillway {

class WorkspaceWatch {
 public:
  // It gets the free space, and when that was asked for by Slurm's clock.
  using SpaceTaker = std::function<void(const Space&, Timestamp)>;

  WorkspaceWatch(const Clock& clock, Workspace& workspace, const Site& site, const SlurmView& slurm,
                 JobTable& jobs, WorkspaceView& view)
      : clock_(clock),
        workspace_(workspace),
        site_(site),
        slurm_(slurm),
        jobs_(jobs),
        view_(view) {}

  // Call it about once a second. Unless `is_needed`, it looks only every few.
  void look(bool is_needed, SpaceTaker take);

  // For a task that is about to be judged: before its claim is read, and after.
  void note_open_stall(Task& task) const;
  void note_hangs(Task& task) const;

 private:
  struct Look {
    Timestamp asked_at;
    Ticks began{};
  };

  [[nodiscard]] std::optional<JobFolder> next_looker() const;
  [[nodiscard]] bool is_stalled() const;
  void take_answer(const Result<Space>& space, const Look& asked);
  void notice_hang();
  void set_view(WorkspaceView view);
  void note_stall(const Look& look);
  void note_stall(Task& task, const Look& look) const;

  const Clock& clock_;
  Workspace& workspace_;
  const Site& site_;
  const SlurmView& slurm_;
  JobTable& jobs_;
  WorkspaceView& view_;

  std::optional<Look> looking_;
  std::optional<Look> first_unanswered_;
  std::vector<Hang> hangs_;  // The latest.
  std::optional<Timestamp> watching_since_;
  Timestamp was_prompt_at_;  // When the last look that was answered at once was asked.
  Ticks idle_look_at_{};
  std::size_t failed_looks_ = 0;
};

}  // namespace spillway
