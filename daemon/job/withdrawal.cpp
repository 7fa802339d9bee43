#include "daemon/job/withdrawal.hpp"

#include <algorithm>

#include "daemon/job/guard.hpp"

namespace spillway {

bool is_too_late_to_leave(const Job& job) {
  const auto was_tried = [](const Task& task) {
    return task.outcome() ? task.outcome()->reason_code != ReasonCode::cancelled_by_tenant
                          : task.is_queued() && task.seen.queued_as.restart > 0;
  };
  return is_on(Guard::withdrawal) &&
         (has_started(job) || std::ranges::any_of(std::views::values(job.tasks()), was_tried));
}

bool can_be_withdrawn(const Job& job) {
  const auto is_idle = [](const Task& task) {
    return task.outcome() || task.is_queued() || task.needs_attempt();
  };
  return !is_on(Guard::withdrawal) ||
         (job.seen.in_view && job.seen.is_all_held &&
          std::ranges::all_of(std::views::values(job.tasks()), is_idle));
}

void tell_of_unseen_start(const Job& job, const Task& task, Status& outcome) {
  const Finding* finding = task.finding();
  if (is_withdrawn(job) && !outcome.started_at && finding && finding->claim &&
      !finding->claim->fenced)
    outcome.started_at = finding->asked_at;
}

Status vouch_for_withdrawal(const Job& job, Status whole) {
  const auto never_started = [](const Task& task) {
    return !task.outcome()->started_at &&
           is_one_of(task.outcome()->reason_code, ReasonCode::withdrawn,
                     ReasonCode::cancelled_by_tenant);
  };
  if (std::ranges::all_of(std::views::values(job.tasks()), never_started) ||
      !is_on(Guard::withdrawal))
    return status_with(JobState::cancelled, job.stop()->why);
  if (whole.reason_code == ReasonCode::withdrawn) {
    whole.explain({ReasonCode::stopped_by_site,
                   "the site ended it so that it could move, but it may have started, so it will "
                   "not run elsewhere"});
  }
  return whole;
}

}  // namespace spillway
