// Folds one view of the controller's queue into a job.
#include <algorithm>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "daemon/job/changes.hpp"
#include "daemon/job/evidence.hpp"
#include "daemon/job/runs.hpp"

namespace spillway {
namespace {

// A node can stay "completing" for good.
constexpr Seconds completing_patience{60};
constexpr Seconds ping_interval{2};
constexpr Seconds estimate_slack{60};

bool is_held(const SlurmJob& row) { return is_hold(row.reason); }

// Only a run that was seen in its grace time can be known to have had no signal.
void note_grace(Task& task, Run& run, const SlurmJob& row) {
  const bool unseen = has_ended(row.state) && run.grace == Grace::none;
  Grace grace = unseen ? Grace::signalled : std::max(run.grace, row.grace);
  if (row.grace == Grace::none) grace = Grace::none;
  task.dirty |= std::exchange(run.grace, grace) != grace;
}

bool may_retry(const SlurmJob& row, const Task& task) {
  const auto was_launched = [&](const Run& run) {
    return run.token == row.token && (run.launched || run.state == SlurmState::preempted);
  };
  return is_held_after_failed_launch(row.reason) &&
         row.restart - std::ranges::count_if(task.runs, was_launched) < failed_launches_max;
}

// One view of one job.
class Observation {
 public:
  Observation(Job& job, const Controller& controller) : job_(job), controller_(controller) {}

  std::vector<Intervention> take(Rows rows) {
    job_.queue_reason.clear();
    job_.shown_width.reset();
    for (const Attempt& attempt : job_.attempts) {
      const bool took_it = attempt.controller_started == controller_.started &&
                           attempt.sent_at > controller_.started;
      if (took_it || attempt.seen_under == controller_.started) remembered_.insert(attempt.token);
    }
    for (auto& [index, task] : job_.tasks) {
      task.queued = task.configuring = false;
      for (Run& run : task.runs) run.completing = false;
    }
    for (const SlurmJob* row : rows) take(*row);
    for (auto& [index, task] : job_.tasks) note_absences(index, task);
    job_.in_view = true;
    note_estimate();

    if (job_.stop) {
      interventions_.clear();
      for (const auto& [token, id] : live_jobs_)
        interventions_.push_back({token, job_.row.user, id});
    }
    return std::move(interventions_);
  }

 private:
  void take(const SlurmJob& row) {
    Attempt* attempt = attempt_for(job_, row);
    if (!attempt) return;
    // In its first second, a controller cannot be told from the next.
    if (controller_.now > controller_.started)
      job_.dirty |= std::exchange(attempt->seen_under, controller_.started) != controller_.started;
    if (!has_ended(row.state)) {
      live_jobs_.emplace(row.token, row.job);
      check_size(*attempt, row);
      check_width(*attempt, row);
    }
    Intervention unwanted{.token = row.token, .user = row.user, .job = row.job};
    // An older attempt that starts just now may hold the claim, if it landed before `owner` moved.
    unwanted.only_pending = row.state == SlurmState::pending;
    Intervention misheld = unwanted;
    misheld.act = is_held(row) ? Act::release : Act::hold;
    // Its own user cannot give it such a nice value, so it was submitted held.
    if (is_held(row) && row.restart == 0 && attempt->nice < 0 && row.demand.nice > attempt->nice)
      misheld.nice = attempt->nice;
    Intervention retry = unwanted;
    retry.act = Act::retry;
    for (const TaskIndex index : row.tasks) {
      const auto found = job_.tasks.find(index);
      Task* task = found == job_.tasks.end() ? nullptr : &found->second;
      const bool wanted =
          task && !task->outcome && take(*attempt, row, index, *task) && !task->stop;
      if (!wanted && !has_ended(row.state)) unwanted.tasks.push_back(index);
      if (wanted && is_misheld(row, *task, misheld.nice.has_value()))
        misheld.tasks.push_back(index);
      if (wanted && may_retry(row, *task) && !must_hold(job_, *task)) retry.tasks.push_back(index);
    }
    order(std::move(unwanted));
    order(std::move(misheld));
    order(std::move(retry));
  }

  // An operator's hold is not ours to lift, nor is one that came with a requeue.
  bool is_misheld(const SlurmJob& row, Task& task, bool awaits_nice) const {
    const bool held = is_held(row);
    if ((!job_.uses_holds && !awaits_nice) || row.state != SlurmState::pending ||
        (held && row.reason != held_by_user))
      return false;
    if (row.restart == 0) return must_hold(job_, task) != held;
    if (!held) task.dirty |= std::exchange(task.held_again, job_.held) != job_.held;
    // A restored journal cannot tell whose it is, and the tenant's release must still work.
    return (task.held_again || job_.row.history_lost) && job_.held != held;
  }

  void order(Intervention intervention) {
    if (intervention.tasks.empty()) return;
    if (!job_.request.spec.array) intervention.tasks.clear();
    interventions_.push_back(std::move(intervention));
  }

  // Slurm's estimate shifts with each pass of its scheduler, and each change would be a report.
  void note_estimate() {
    std::optional<Timestamp>& kept = job_.expected_start;
    if (!kept || !estimate_ || std::chrono::abs(*kept - *estimate_) > estimate_slack)
      kept = estimate_;
  }

  void check_size(Attempt& attempt, const SlurmJob& row) {
    if (controller_.rewrites_jobs && !attempt.granted) {
      attempt.granted = row.demand;
      job_.dirty = true;
    }
    if (attempt.qos == "" && !row.demand.qos.empty()) {
      attempt.qos = row.demand.qos;
      job_.dirty = true;
    }
    const std::string change = change_beyond_request(job_, attempt, row, controller_.started);
    if (!change.empty()) {
      request_stop(job_, JobState::cancelled,
                   "the job was changed in Slurm beyond its signed request: " + change);
    }
  }

  void check_width(const Attempt& attempt, const SlurmJob& row) {
    const auto shown = width_shown(job_, row);
    if (!shown || attempt.superseded || std::exchange(job_.shown_width, shown)) return;
    if (shown == job_.width) {
      job_.width_seen_under = controller_.started;
      job_.peak_since_seen = job_.width;
      return;
    }
    interventions_.push_back({.token = row.token,
                              .user = row.user,
                              .job = row.job,
                              .act = Act::throttle,
                              .throttle = job_.width});
  }

  void note_pending(Task& task, const SlurmJob& row) const {
    if (row.preparing) {
      const auto step_of = [](Timestamp time) { return to_unix(time) / progress_step_seconds; };
      task.dirty |= !task.setup || step_of(task.setup->seen_at) != step_of(controller_.now);
      task.configuring = true;
      task.setup = Setup{row.token, row.restart, controller_.now};
    }
    // Until the nodes are done with it, a requeued job still shows that it was preempted.
    for (Run& run : task.runs) {
      if (row.grace != Grace::none && run.token == row.token && run.restart == row.restart - 1)
        note_grace(task, run, row);
    }
  }

  void note_setup(Task& task, Run& run, const SlurmJob& row) const {
    if (row.preparing && !run.launched) {
      task.dirty |= !std::exchange(run.preparing, true);
      run.setup_seconds = run.seconds;
    } else if (run.preparing && !is_brief(run) && (run.prolog_hidden || !controller_.has_prolog)) {
      run.preparing = false;
      task.dirty = true;
    }
  }

  // Slurm hands out any GPU that a partition has, also one that came after the submit.
  void check_gpus(Run& run) {
    for (const auto& [type, count] : allocation_of(run).value_or(Allocation{}).gpus) {
      if (job_.request.prices.gpu_hour.contains(type)) continue;
      run.excused = is_brief(run);
      request_stop(job_, JobState::cancelled,
                   "Slurm gave it a GPU of type " + in_quotes(type) + ", which is not on offer");
    }
  }

  void ping(TaskIndex index, Run& run, const SlurmJob& row) {
    if (!run.pulse || controller_.now - run.pinged_at < ping_interval) return;
    run.pinged_at = controller_.now;
    order({.token = row.token,
           .user = row.user,
           .job = row.job,
           .tasks = {index},
           .act = Act::signal,
           .signal = ping_signal(job_.request.spec)});
  }

  // Whether the run cannot be one that a crashed controller brought back.
  [[nodiscard]] bool is_sure_of(const Attempt& attempt, const Run& run, const SlurmJob& row,
                                bool is_new) const {
    if (began_under(attempt, run, controller_)) return true;
    // A new run of an old attempt may be one that we dropped as trivial.
    return is_new && !attempt.superseded && remembered_.contains(row.token) &&
           run.start >= controller_.started;
  }

  // Returns whether the record should live on.
  bool take(const Attempt& attempt, const SlurmJob& row, TaskIndex index, Task& task) {
    if (row.restart > 0) restarts_[index] = std::max(restarts_[index], row.restart);
    if (row.state == SlurmState::pending) {
      if (attempt.superseded && row.restart == 0) return false;
      drop_placeholder(task, row);
      expect_earlier_runs(task, row);
      note_pending(task, row);
      stir(task);
      task.queued = true;
      if (job_.queue_reason.empty()) job_.queue_reason = row.reason;
      if (row.expected_start)
        estimate_ = std::min(*row.expected_start, estimate_.value_or(Timestamp::max()));
      return !attempt.superseded;
    }

    const Run shown{
        .state = row.state, .start = row.start, .seconds = row.seconds, .exit_code = row.exit_code};
    if (attempt.superseded && has_ended(row.state) && is_trivial(shown) && row.restart == 0 &&
        !find_run(task, row)) {
      return true;
    }
    const bool is_new = !find_run(task, row);
    Run& run = record_run(job_, task, row, controller_);
    if (run.vouched_under == Timestamp{} && !has_ended(run.state) &&
        is_sure_of(attempt, run, row, is_new))
      run.vouched_under = controller_.started;
    shown_.emplace(index, row.token, row.id, row.start);
    // A killed controller comes back with runs that it had already seen end.
    if (has_ended(run.state) && !has_ended(row.state)) return false;
    if (!has_ended(run.state)) {
      note_grace(task, run, row);
      update_run(job_, task, run, row, controller_.now);
      run.shrunk = has_ended(run.state) && row.shrunk_at && controller_.has_accounting;
      run.unvouched_end = ended_unvouched(run, controller_);
      stir(task);
    }
    run.completing = row.completing && controller_.now - run.until < completing_patience;
    if (has_ended(run.state)) return true;

    note_setup(task, run, row);
    if (is_new) check_gpus(run);
    if (is_suspect(run, controller_)) {
      ping(index, run, row);
    } else {
      run.vouched_seconds = run.seconds;
      run.vouched_until = run.until;
    }
    // Slurm may let it go on: OverTimeLimit does, and so does a limit that was raised.
    if (run.vouched_seconds - run.setup_seconds > walltime_seconds(job_) &&
        run.eviction == Eviction::none) {
      run.eviction = Eviction::walltime;
      task.dirty = true;
    }
    // Attempts share their slots, so an owner who requeued an old one would get that run for free.
    return run.eviction == Eviction::none && (!attempt.superseded || row.restart == 0);
  }

  void note_absences(TaskIndex index, Task& task) {
    if (task.outcome) return;
    for (Run& run : task.runs) {
      if (is_live(run) && !shown_.contains({index, run.token, run.id, run.start})) {
        run.vanished = task.dirty = true;
        if (!run.nodes.empty() && restarts_[index] > run.restart) run.node_checks = node_checks_max;
      }
    }
    for (const Attempt& attempt : job_.attempts) {
      if (attempt.job && !attempt.superseded && !task.queued &&
          std::ranges::count(task.runs, attempt.token, &Run::token) == 0) {
        expect_run(task, attempt.token, {}, 0);
        // Slurm keeps no record of a pending task that was cancelled by its index, and purges that
        // of a whole job. Only a crash loses one that nobody took out.
        task.runs.back().left_queue = remembered_.contains(attempt.token);
      }
    }
    if (controller_.has_accounting) return;
    for (Run& run : task.runs) run.searched = run.vanished || run.shrunk;
  }

  Job& job_;
  const Controller& controller_;
  std::set<std::tuple<TaskIndex, std::string, SlurmJobId, std::optional<Timestamp>>> shown_;
  std::set<std::pair<std::string, SlurmJobId>> live_jobs_;
  std::set<std::string>
      remembered_;  // Attempts that this very controller took, or has shown before.
  std::map<TaskIndex, std::int64_t> restarts_;  // The highest in this view.
  std::optional<Timestamp> estimate_;
  std::vector<Intervention> interventions_;
};

}  // namespace

std::vector<Intervention> observe(Job& job, Rows rows, const Controller& controller) {
  return Observation{job, controller}.take(rows);
}

}  // namespace spillway
