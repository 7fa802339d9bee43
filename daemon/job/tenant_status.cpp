#include "daemon/job/tenant_status.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/input_limits.hpp"
#include "daemon/job/withdrawal.hpp"

namespace spillway {
namespace {

using Code = ReasonCode;

constexpr Seconds cause_patience{5};

struct PendingReason {
  std::string_view prefix;  // Of Slurm's word. The more exact come first.
  Code code;
  std::string_view meaning;
};

constexpr auto pending_reasons = std::to_array<PendingReason>({
    {"Resources", Code::resources, "it is next in line, and waits for nodes to come free"},
    {"Priority", Code::priority, "other jobs are ahead of it"},
    {"JobHeldAdmin", Code::operator_hold, "an operator of the site holds it"},
    {"JobHeldUser", Code::held, "it is held"},
    {"BeginTime", Code::begin_time, "it may not start yet, as after a requeue"},
    {"JobArrayTaskLimit", Code::array_throttle,
     "the array's throttle, or the site's limit on it, is reached"},
    {"PartitionDown", Code::partition_unavailable, "the partition is down"},
    {"PartitionInactive", Code::partition_unavailable, "the partition is inactive"},
    {"PartitionTimeLimit", Code::slurm_limit, "its time limit is over the partition's"},
    {"Partition", Code::slurm_limit, "the partition cannot hold a job of this size"},
    {"ReqNodeNotAvail", Code::nodes_unavailable, "the nodes that it needs are down or reserved"},
    {"NodeDown", Code::nodes_unavailable, "a node that it needs is down"},
    {"BadConstraints", Code::nodes_unavailable, "no set of nodes meets its constraints"},
    {"Reservation", Code::reservation, "it waits for a reservation"},
    {"Assoc", Code::slurm_limit, "a limit on the tenant's Slurm account holds it"},
    {"QOS", Code::slurm_limit, "a limit of the site's quality of service holds it"},
    {"Invalid", Code::slurm_limit, "Slurm no longer accepts its account or quality of service"},
});

std::optional<SlurmJobId> newest_slurm_job(const Job& job) {
  return job.attempts().empty() ? std::nullopt : job.attempts().back().slurm_job();
}

const Run* live_run(const Task& task) {
  const auto found = std::ranges::find_if(task.runs(), &Run::is_live);
  return found == task.runs().end() ? nullptr : &*found;
}

Status pending_status(const Job& job) {
  const std::string& slurms_reason = job.seen.queue_reason;
  const bool held_by_us = slurms_reason == held_by_user && job.waits.obstacle;
  Status status = status_with(JobState::pending,
                              held_by_us ? job.waits.obstacle : explain_pending(slurms_reason));
  status.slurm_job_id = newest_slurm_job(job);
  status.expected_start = job.seen.expected_start;
  status.slurm_says = slurms_reason;
  if (!is_deferred(job)) return status;
  // A tenant's tools would take the hold for one that needs a release.
  status.slurm_says.clear();
  status.explain(job.seen.deferral.why ? job.seen.deferral.why : explain_pending({}));
  if (!job.seen.deferral.why && job.seen.awaits_funds && has_started(job)) {
    status.explain({Code::cost_bound,
                    "its --max-cost has room for another task only once a running one has ended"});
  }
  return status;
}

Status running_status(const Job& job, const Task& task, const Run& run) {
  Status status = status_with(JobState::running, task.seen.warning);
  if (const Attempt* attempt = job.find_attempt(run.token()))
    status.slurm_job_id = attempt->slurm_job();
  status.started_at = run.start();
  status.allocation = run.allocation();
  if (run.restart() > 0 && !task.seen.warning)
    status.explain({Code::requeued, fmt::format("run {} has started", run.slot() + 1)});
  if (run.yield())
    status.explain(
        {Code::yielding, "it must make way for a job of the site's own users, and is told to end"});
  if (run.state() == SlurmState::suspended) {
    status.explain({Code::suspended, "the site has suspended it; suspended time is free"});
    status.slurm_says = "SUSPENDED";
  }
  return status;
}

Explanation end_of(const Run& run, std::optional<Relief> relief) {
  if (run.is_trivial() || (run.is_excused() && run.is_brief()))
    return {Code::launch_failed, "could not be started on its node, and is free"};
  if (relief == Relief::node_failure)
    return {Code::node_failure, "ended as a node failed under it, and is free"};
  if (relief == Relief::preemption) return {Code::preempted, "was preempted, and is free"};
  if (run.was_preempted() || run.grace() != Grace::none)
    return {Code::preempted, "was preempted, as a preemptible job may be"};
  return {Code::requeued, "ended as the job was requeued"};
}

// The timeline reads best with a run's end before the wait for the next.
bool awaits_cause(const Task& task, const Controller& controller) {
  return task.reported().state == JobState::running &&
         std::ranges::any_of(task.runs(), [&](const Run& run) {
           return (run.awaits_nodes() || run.awaits_record()) && run.start() &&
                  controller.now - run.until() < cause_patience;
         });
}

Status status_of(const Job& job, const Task& task, const Controller& controller) {
  if (task.outcome()) return *task.outcome();
  if (const Run* run = live_run(task)) return running_status(job, task, *run);
  if (task.is_queued())
    return awaits_cause(task, controller) ? task.reported() : pending_status(job);
  if (task.needs_attempt()) {
    const Explanation dropped{Code::retrying,
                              "Slurm dropped it before it started, so it will be submitted again"};
    return status_with(JobState::waiting, job.attempts().empty() ? in_line() : dropped);
  }
  Status status = task.reported();
  const auto is_sought = [](const Run& run) { return run.awaits_record() && run.start(); };
  if (std::ranges::any_of(task.runs(), is_sought)) {
    status.explain(
        {Code::awaiting_result, "Slurm no longer shows it; the site is looking for its result"});
  }
  return status;
}

// Slurm is done with it, and its result is a moment away.
bool is_about_to_end(const Status& status, const Task& task) {
  return status.state == JobState::running && status.reason_code != Code::awaiting_result &&
         !live_run(task);
}

// "57 completed, 3 failed"
std::string outcomes_of(const Job& job) {
  std::map<JobState, std::int64_t> counts;
  for (const auto& [index, task] : job.tasks()) ++counts[task.outcome()->state];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [state, count] : counts)
    parts.push_back(fmt::format("{} {}", count, name_of(state)));
  return fmt::to_string(fmt::join(parts, ", "));
}

void explain_end(const Job& job, Status& whole) {
  const auto total = job.tasks().size();
  if (whole.state == JobState::completed)
    return whole.explain({Code::succeeded, fmt::format("all {} tasks completed", total)});
  if (total == 1 || !whole.started_at) return;
  const bool hides_stop = job.stop() && whole.reason != job.stop()->why.text;
  whole.reason = fmt::format("of {} tasks, {}; {}{}", total, outcomes_of(job), whole.reason,
                             hides_stop ? "; " + job.stop()->why.text : "");
}

Status array_status(const Job& job) {
  Status whole{.state = JobState::completed, .exit_code = 0, .slurm_job_id = newest_slurm_job(job)};
  std::int64_t running = 0;
  std::int64_t ended = 0;
  bool queued = false;
  for (const auto& [index, task] : job.tasks()) {
    const Status& each = task.reported();
    running += each.state == JobState::running && each.reason_code != Code::awaiting_result ? 1 : 0;
    ended += task.outcome() ? 1 : 0;
    queued |= task.is_queued();
    if (each.started_at) {
      whole.started_at = std::min(*each.started_at, whole.started_at.value_or(*each.started_at));
    }
    whole.images.insert(each.images.begin(), each.images.end());
    whole.ended_at = std::max(whole.ended_at, each.ended_at);
    if (task.outcome() && each.state != JobState::completed && whole.state == JobState::completed) {
      whole.state = each.state;
      whole.exit_code = each.exit_code;
      const bool whole_job = job.stop() && each.reason == job.stop()->why.text;
      whole.reason_code = each.reason_code;
      whole.reason = whole_job ? each.reason : fmt::format("task {}: {}", index, each.reason);
    }
  }
  const auto total = std::ssize(job.tasks());
  if (ended == total) {
    explain_end(job, whole);
    return whole;
  }
  if (whole.started_at) {
    const Status rest = queued ? pending_status(job) : Status{};
    return {.state = JobState::running,
            .reason = fmt::format("{} of {} tasks have ended and {} are running{}{}", ended, total,
                                  running, queued ? "; the rest wait: " : "", rest.reason),
            .reason_code = Code::tasks_running,
            .slurm_job_id = whole.slurm_job_id,
            .started_at = whole.started_at,
            .expected_start = rest.expected_start,
            .slurm_says = rest.slurm_says,
            .waiting_tasks = queued ? std::optional{rest.explanation()} : std::nullopt,
            .images = std::move(whole.images)};
  }
  return queued ? pending_status(job) : job.reported();
}

Status job_status(const Job& job, const Controller& controller) {
  const bool ended = all_tasks_ended(job);
  if (!ended && job.waits.delay && !has_started(job)) {
    const auto& begin = job.request().spec.conditions.begin;
    return {.state = JobState::waiting,
            .reason = job.waits.delay.text,
            .reason_code = job.waits.delay.code,
            .expected_start = job.row().blocked ? begin : std::nullopt};
  }
  if (!ended && !job.seen.in_view) {
    // Until the first view, a change by the site's submit plugin could pass for one by the job's
    // owner. So the job's id is not given away before then.
    const bool accepted = !job.attempt_in_flight() && newest_slurm_job(job) &&
                          !job.attempts().back().seen_under &&
                          is_before_slurm(job.reported().state) && !controller.rewrites_jobs;
    if (!accepted) return job.reported();
    Status status = status_with(JobState::pending, explain_pending({}));
    status.slurm_job_id = newest_slurm_job(job);
    return status;
  }
  Status status =
      job.request().spec.array ? array_status(job) : job.tasks().begin()->second.reported();
  return ended && is_withdrawn(job) ? vouch_for_withdrawal(job, std::move(status)) : status;
}

}  // namespace

Explanation in_line() { return {Code::in_line, "it is in line at the site"}; }

Explanation explain_pending(const std::string& reason) {
  if (reason.empty()) return {Code::queued, "it is in Slurm's queue"};
  for (const auto& [prefix, code, meaning] : pending_reasons) {
    if (reason.starts_with(prefix)) return {code, fmt::format("{} (Slurm: {})", meaning, reason)};
  }
  return {Code::queued, fmt::format("it is in Slurm's queue (Slurm: {})", reason)};
}

std::optional<StatusReport> report_requeue(Job& job, const Reading& last) {
  const Task& task = job.task(last.task);
  const auto run = std::ranges::find_if(task.runs(), [&](const Run& each) {
    return each.slot() == last.run && each.id() == last.slurm_job_id && each.start();
  });
  const auto follows = [&](const Run& each) {
    return each.token() == run->token() && each.restart() > run->restart();
  };
  if (run == task.runs().end() || !(task.is_queued() || std::ranges::any_of(task.runs(), follows)))
    return std::nullopt;
  const bool is_array = job.request().spec.array.has_value();
  Status status = is_array && job.reported().state == JobState::running
                      ? job.reported()
                      : Status{.state = JobState::pending, .slurm_job_id = newest_slurm_job(job)};
  const Explanation end = end_of(*run, last.relief);
  status.explain(
      {end.code, fmt::format("{}run {} {}", is_array ? fmt::format("task {}: ", last.task) : "",
                             last.run + 1, end.text)});
  job.note_reported(status);
  return StatusReport{job.row().digest, run->until(), std::move(status)};
}

std::vector<StatusReport> take_reports(Job& job, const Controller& controller, Timestamp now) {
  const bool is_array = job.request().spec.array.has_value();
  std::vector<TaskStatus> changed;
  // A task shows as running only once the one whose place it took shows as ended.
  auto places_taken = std::ranges::count_if(std::views::values(job.tasks()), [&](const Task& task) {
    return is_array && job.seen.in_view && !task.outcome() && !live_run(task) &&
           is_about_to_end(status_of(job, task, controller), task);
  });
  for (auto& [index, task] : job.tasks()) {
    if (!task.outcome() && !job.seen.in_view) continue;
    if (!is_array) task.share_report(job.reported());
    Status status = status_of(job, task, controller);
    // An array's tasks that only wait are not listed one by one.
    const bool only_waits =
        task.reported().state == JobState::posted && is_before_start(status.state);
    if (status == task.reported() || (is_array && only_waits)) continue;
    const bool is_start =
        status.state == JobState::running && task.reported().state != status.state;
    if (is_start && places_taken-- > 0) continue;
    if (is_array) {
      task.note_reported(status);
      changed.push_back({index, std::move(status)});
    } else {
      task.share_report(status);
    }
  }

  Status status = job_status(job, controller);
  if (status == job.reported() && changed.empty()) return {};
  // Tasks can end, cancelled in the queue, while the array has yet to be reported.
  if (status.state == JobState::posted) status.state = JobState::waiting;
  Status meanwhile = is_final(status.state) ? job.reported() : status;
  if (meanwhile.state == JobState::posted) meanwhile.state = JobState::waiting;

  std::vector<StatusReport> reports(1, {job.row().digest, now, meanwhile});
  for (TaskStatus& each : changed) {
    if (reports.back().tasks.size() == limits::tasks_per_status) {
      reports.push_back({job.row().digest, now, meanwhile});
    }
    reports.back().tasks.push_back(std::move(each));
  }
  reports.back().status = status;
  job.note_reported(std::move(status));
  return reports;
}

}  // namespace spillway
