#include "daemon/billing/metering.hpp"

#include <algorithm>

#include "daemon/billing/cost_bound.hpp"
#include "daemon/billing/readings.hpp"
#include "daemon/job/tenant_status.hpp"

namespace spillway {

std::vector<ReportDraft> Metering::read(Job& job, WhichRuns which) const {
  std::vector<ReportDraft> drafts;
  if (!job.seen.in_view) return drafts;
  const auto interval = which == WhichRuns::all_that_is_due
                            ? std::optional{site_.config.metering.interval}
                            : std::nullopt;
  for (auto& [index, task] : job.tasks()) {
    for (Reading& reading : take_readings(job, index, task, *slurm_.controller, interval)) {
      const auto was_preempted = [&](const Run& run) {
        return run.slot() == reading.run && run.was_preempted();
      };
      if (reading.last)
        capacity_.add_run(job.row().partition, reading.until,
                          std::ranges::any_of(task.runs(), was_preempted));
      auto end = reading.last ? report_requeue(job, reading) : std::nullopt;
      drafts.push_back({.reading = std::move(reading), .blank = blank_record(job)});
      if (end) drafts.push_back({.status = std::move(end)});
    }
  }
  return drafts;
}

void Metering::enforce_ceiling(Job& job) {
  if (job.stop()) return;
  if (const Money ceiling = job.request().ceiling; accrued(job) > ceiling) {
    return jobs_.stop(job, JobState::cancelled,
                      {ReasonCode::cost_ceiling,
                       "it reached its cost ceiling of " + to_string(ceiling) +
                           "; a job that is requeued needs --runs or a higher --ceiling"});
  }
  if (!has_cost_bound(job) || !job.seen.in_view || !slurm_.answers()) return;
  const Funded funded = fund_tasks(job);
  slurm_.view_wanted |= funded.any;
  if (funded.exhausted) jobs_.stop(job, JobState::cancelled, funded.exhausted);
}

}  // namespace spillway
