#include "daemon/admission/deferrals.hpp"

#include <algorithm>

#include "daemon/admission/rules.hpp"

namespace spillway {
namespace {

bool waits_for_room(const Job& job) {
  if (job.stop() || job.waits.obstacle || job.attempts().empty()) return false;
  if (!job.seen.in_view) return !has_started(job);
  const bool is_queued = std::ranges::any_of(std::views::values(job.tasks()), [](const Task& task) {
    return task.seen.place == TaskSighting::Place::queued;
  });
  const std::string& reason = job.seen.queue_reason;
  return is_queued &&
         (reason.empty() || reason == "Priority" || reason == "Resources" || is_deferred(job));
}

}  // namespace

Deferrals::Deferrals(const Config& config, const Closures& closures,
                     const std::vector<const Job*>& active)
    : config_(config), closures_(closures) {
  if (config.classes.empty()) return;
  for (const Job* job : active) {
    const JobRow& row = job->row();
    if (config.policy_of(row.partition) == LocalJobsPolicy::equal || !waits_for_room(*job) ||
        closures.for_length(*job).first.why)
      continue;
    const std::int64_t rank = rank_of_class(config, row.need.priority_class);
    std::int64_t& best = best_waiting_.try_emplace(row.partition, rank).first->second;
    best = std::min(best, rank);
  }
}

Deferral Deferrals::of(const Job& job) const {
  Deferral deferral = closures_.deferral_of(job);
  const auto best = best_waiting_.find(job.row().partition);
  if (!deferral.why && best != best_waiting_.end() &&
      best->second < rank_of_class(config_, job.row().need.priority_class))
    deferral.why = {ReasonCode::priority, "jobs of a higher priority class are ahead of it"};
  return deferral;
}

}  // namespace spillway
