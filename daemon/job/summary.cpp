#include "daemon/job/summary.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"

namespace spillway {
namespace {

// Matched by prefix, so the more exact come first.
constexpr std::array<std::pair<std::string_view, std::string_view>, 17> pending_reasons{{
    {"Resources", "it is next in line, and waits for nodes to come free"},
    {"Priority", "other jobs are ahead of it"},
    {"JobHeldAdmin", "an operator of the site holds it"},
    {"JobHeldUser", "it is held"},
    {"BeginTime", "it may not start yet, as after a requeue"},
    {"JobArrayTaskLimit", "the array's throttle, or the site's limit on it, is reached"},
    {"PartitionDown", "the partition is down"},
    {"PartitionInactive", "the partition is inactive"},
    {"PartitionTimeLimit", "its time limit is over the partition's"},
    {"Partition", "the partition cannot hold a job of this size"},
    {"ReqNodeNotAvail", "the nodes that it needs are down or reserved"},
    {"NodeDown", "a node that it needs is down"},
    {"BadConstraints", "no set of nodes meets its constraints"},
    {"Reservation", "it waits for a reservation"},
    {"Assoc", "a limit on the tenant's Slurm account holds it"},
    {"QOS", "a limit of the site's quality of service holds it"},
    {"Invalid", "Slurm no longer accepts its account or quality of service"},
}};

std::optional<SlurmJobId> newest_slurm_job(const Job& job) {
  return job.attempts.empty() ? std::nullopt : job.attempts.back().job;
}

const Run* live_run(const Task& task) {
  const auto found = std::ranges::find_if(task.runs, is_live);
  return found == task.runs.end() ? nullptr : &*found;
}

Status pending_status(const Job& job) {
  const bool held_by_us = job.queue_reason == held_by_user && !job.obstacle.empty();
  return {.state = JobState::pending,
          .reason = held_by_us ? job.obstacle : explain_pending(job.queue_reason),
          .slurm_job_id = newest_slurm_job(job),
          .expected_start = job.expected_start,
          .slurm_says = job.queue_reason};
}

Status status_of(const Job& job, const Task& task) {
  if (task.outcome) return *task.outcome;
  if (const Run* run = live_run(task)) {
    const Attempt* attempt = find_attempt(job, run->token);
    return {.state = JobState::running,
            .reason = run->state == SlurmState::suspended
                          ? "the site has suspended it; suspended time is free"
                          : task.warning,
            .slurm_job_id = attempt ? attempt->job : std::nullopt,
            .started_at = run->start,
            .allocation = allocation_of(*run),
            .slurm_says = run->state == SlurmState::suspended ? "SUSPENDED" : ""};
  }
  if (task.queued) return pending_status(job);
  Status status = task.reported;
  if (task.needs_attempt) {
    status = {.state = JobState::waiting,
              .reason = job.attempts.empty()
                            ? "it is in line at the site"
                            : "Slurm dropped it before it started, so it will be submitted again"};
  } else if (std::ranges::any_of(task.runs,
                                 [](const Run& run) { return awaits_record(run) && run.start; })) {
    status.reason = "Slurm no longer shows it; the site is looking for its result";
  }
  return status;
}

Status array_status(const Job& job) {
  Status whole{.state = JobState::completed, .exit_code = 0, .slurm_job_id = newest_slurm_job(job)};
  std::int64_t running = 0;
  std::int64_t ended = 0;
  bool queued = false;
  for (const auto& [index, task] : job.tasks) {
    const Status& each = task.reported;
    running += each.state == JobState::running ? 1 : 0;
    ended += task.outcome ? 1 : 0;
    queued |= task.queued;
    if (each.started_at) {
      whole.started_at = std::min(*each.started_at, whole.started_at.value_or(*each.started_at));
    }
    whole.ended_at = std::max(whole.ended_at, each.ended_at);
    if (task.outcome && each.state != JobState::completed && whole.state == JobState::completed) {
      whole.state = each.state;
      whole.exit_code = each.exit_code;
      const bool whole_job = job.stop && each.reason == job.stop->reason;
      whole.reason = whole_job ? each.reason : fmt::format("task {}: {}", index, each.reason);
    }
  }
  const auto total = std::ssize(job.tasks);
  if (ended == total) {
    if (whole.state == JobState::completed)
      whole.reason = fmt::format("all {} tasks completed", total);
    return whole;
  }
  if (whole.started_at) {
    const Status rest = queued ? pending_status(job) : Status{};
    return {.state = JobState::running,
            .reason = fmt::format("{} of {} tasks have ended and {} are running{}{}", ended, total,
                                  running, queued ? rest_wait : "", rest.reason),
            .slurm_job_id = whole.slurm_job_id,
            .started_at = whole.started_at,
            .expected_start = rest.expected_start,
            .slurm_says = rest.slurm_says};
  }
  return queued ? pending_status(job) : job.reported;
}

Status job_status(const Job& job, const Controller& controller) {
  const bool ended = all_tasks_ended(job);
  if (!ended && !job.delay.empty() && !has_started(job)) {
    const auto& begin = job.request.spec.conditions.begin;
    return {.state = JobState::waiting,
            .reason = job.delay,
            .expected_start = job.row.blocked ? begin : std::nullopt};
  }
  if (!ended && !job.in_view) {
    // Until the first view, a change by the site's submit plugin could pass for one by the job's
    // owner. So the job's id is not given away before then.
    const bool accepted = job.flight == Flight::none && newest_slurm_job(job) &&
                          !job.attempts.back().seen_under &&
                          job.reported.state < JobState::pending && !controller.rewrites_jobs;
    if (!accepted) return job.reported;
    return {.state = JobState::pending,
            .reason = explain_pending({}),
            .slurm_job_id = newest_slurm_job(job)};
  }
  return job.request.spec.array ? array_status(job) : job.tasks.begin()->second.reported;
}

}  // namespace

std::string explain_pending(const std::string& reason) {
  if (reason.empty()) return "it is in Slurm's queue";
  for (const auto& [prefix, meaning] : pending_reasons) {
    if (reason.starts_with(prefix)) return fmt::format("{} (Slurm: {})", meaning, reason);
  }
  return fmt::format("it is in Slurm's queue (Slurm: {})", reason);
}

bool all_tasks_ended(const Job& job) {
  return std::ranges::all_of(job.tasks,
                             [](const auto& entry) { return entry.second.outcome.has_value(); });
}

std::vector<StatusReport> take_reports(Job& job, const Controller& controller, Timestamp now) {
  const bool is_array = job.request.spec.array.has_value();
  std::vector<TaskStatus> changed;
  for (auto& [index, task] : job.tasks) {
    if (!task.outcome && !job.in_view) continue;
    if (!is_array) task.reported = job.reported;
    Status status = status_of(job, task);
    // An array's tasks that only wait are not listed one by one.
    const bool only_waits =
        task.reported.state == JobState::posted && status.state < JobState::running;
    if (status == task.reported || (is_array && only_waits)) continue;
    task.reported = status;
    if (!is_array) continue;
    task.dirty = true;
    changed.push_back({index, std::move(status)});
  }

  Status status = job_status(job, controller);
  if (status == job.reported && changed.empty()) return {};
  // Tasks can end, cancelled in the queue, while the array has yet to be reported.
  if (status.state == JobState::posted) status.state = JobState::waiting;
  Status meanwhile = is_final(status.state) ? job.reported : status;
  if (meanwhile.state == JobState::posted) meanwhile.state = JobState::waiting;

  std::vector<StatusReport> reports(1, {job.row.digest, now, meanwhile});
  for (TaskStatus& each : changed) {
    if (reports.back().tasks.size() == limits::tasks_per_status) {
      reports.push_back({job.row.digest, now, meanwhile});
    }
    reports.back().tasks.push_back(std::move(each));
  }
  reports.back().status = job.reported = std::move(status);
  job.dirty = job.has_news = true;
  return reports;
}

}  // namespace spillway
