#include "daemon/monitor/workspace_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "adapters/log/log.hpp"

namespace spillway {
namespace {

constexpr Seconds idle_look_interval{5};
constexpr Seconds stall_after{2};
constexpr Seconds hang_after{5};
constexpr Seconds look_lag{5};
constexpr std::size_t hangs_max = 16;

}  // namespace

// Only a tenant's user is sure to be let in. One whose look fails gives way to the next.
std::optional<JobFolder> WorkspaceWatch::next_looker() const {
  const auto& tenants = site_.config.tenants;
  const auto& pool = site_.config.pool.users;
  if (tenants.empty() && pool.empty()) return std::nullopt;
  if (tenants.empty()) return JobFolder{"Pool", pool.at(failed_looks_ % pool.size())};
  const auto next =
      std::next(tenants.begin(), static_cast<std::ptrdiff_t>(failed_looks_ % tenants.size()));
  return JobFolder{next->first, next->second.user};
}

void WorkspaceWatch::look(bool is_needed, SpaceTaker take) {
  if (!watching_since_) watching_since_ = slurm_.controller->now;
  if (is_stalled()) note_stall(*looking_);
  notice_hang();
  const bool is_due =
      is_needed || first_unanswered_ || !view_.trouble.empty() || clock_.ticks() >= idle_look_at_;
  const auto looker = is_due && !looking_ ? next_looker() : std::nullopt;
  if (!looker) return;
  idle_look_at_ = clock_.ticks() + idle_look_interval;
  looking_ = {slurm_.controller->now, clock_.ticks()};
  if (!first_unanswered_) first_unanswered_ = {slurm_.time_at(clock_.ticks()), clock_.ticks()};
  workspace_.weigh(*looker, false, [this, take = std::move(take)](const Result<Space>& space) {
    const Look asked = *looking_;
    take_answer(space, asked);
    if (space && !space->absence) take(*space, asked.asked_at);
  });
}

void WorkspaceWatch::take_answer(const Result<Space>& space, const Look& asked) {
  const bool was_slow = is_stalled();
  notice_hang();
  looking_.reset();
  if (was_slow) {
    note_stall(asked);
  } else {
    was_prompt_at_ = asked.asked_at;
  }
  failed_looks_ += space ? 0U : 1U;
  if (!space && was_slow) return;
  first_unanswered_.reset();
  if (!hangs_.empty() && !hangs_.back().until) hangs_.back().until = slurm_.time_at(clock_.ticks());
  if (!space || !space->absence) return set_view({});
  set_view({"its shared file system is missing",
            "the workspace is missing, so no job is admitted: " + to_string(*space->absence)});
}

bool WorkspaceWatch::is_stalled() const {
  return looking_ && clock_.ticks() - looking_->began >= stall_after;
}

void WorkspaceWatch::notice_hang() {
  if (!first_unanswered_ || clock_.ticks() - first_unanswered_->began < hang_after) return;
  const Timestamp from = first_unanswered_->asked_at;
  // One answer between two hangs lets no script get on.
  if (hangs_.empty() || from > hangs_.back().until.value_or(from) + stall_after)
    hangs_.push_back({from});
  hangs_.back().until.reset();
  if (hangs_.size() > hangs_max) hangs_.erase(hangs_.begin());
  set_view({"its shared file system does not answer",
            fmt::format("the workspace {} hangs, so no job is admitted; check its file server",
                        site_.config.site.workspace_dir)});
}

void WorkspaceWatch::set_view(WorkspaceView view) {
  if (view.problem == view_.problem) return;
  view.problem.empty() ? log::info("the workspace answers again") : log::warn("{}", view.problem);
  view_ = std::move(view);
}

void WorkspaceWatch::note_open_stall(Task& task) const {
  if (is_stalled()) note_stall(task, *looking_);
}

void WorkspaceWatch::note_hangs(Task& task) const {
  for (Run& run : task.runs()) run.note_hangs(hangs_);
}

void WorkspaceWatch::note_stall(const Look& look) {
  for (const Job* job : jobs_.active()) {
    jobs_.annotate(*job, [&](Job& stalled) {
      for (auto& [index, task] : stalled.tasks()) note_stall(task, look);
    });
  }
}

// A wrapper waits for the workspace too. So the site bears that time of each run that may have been
// launched since the workspace last answered at once.
void WorkspaceWatch::note_stall(Task& task, const Look& look) const {
  const Timestamp until =
      std::max(look.asked_at + std::chrono::ceil<Seconds>(clock_.ticks() - look.began),
               slurm_.controller->now) +
      Seconds{1};
  for (Run& run : task.runs()) {
    if (task.outcome() || !run.start()) continue;
    const Timestamp launched_by =
        *run.start() + Seconds{std::max(run.setup_seconds(), run.unseen_seconds())};
    // One that was metered before this daemon's first look has long been under way.
    const Timestamp working_at =
        run.read_at() ? std::max(was_prompt_at_, *watching_since_) : was_prompt_at_;
    if (launched_by + look_lag >= working_at) run.note_unseen((until - *run.start()).count());
  }
}

}  // namespace spillway
