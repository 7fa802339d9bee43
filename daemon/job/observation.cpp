#include "daemon/job/observation.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/text.hpp"
#include "daemon/job/allocations.hpp"
#include "daemon/job/changes.hpp"
#include "daemon/job/yielding.hpp"

namespace spillway {
namespace {

// A node can stay "completing" for good.
constexpr Seconds completing_patience{60};
constexpr Seconds ping_interval{2};
constexpr Seconds estimate_slack{60};
constexpr std::int64_t node_silences_max = 5;

using Place = TaskSighting::Place;

bool is_held(const SlurmJob& row) { return is_hold(row.reason); }

bool may_retry(const SlurmJob& row, const Task& task) {
  const auto was_launched = [&](const Run& run) {
    return run.token() == row.token &&
           (run.prolog() == Prolog::over || run.state() == SlurmState::preempted);
  };
  return is_held_after_failed_launch(row.reason) &&
         row.restart - std::ranges::count_if(task.runs(), was_launched) < failed_launches_max;
}

// One view of one job.
class Observation {
 public:
  Observation(Job& job, const Controller& controller) : job_(job), controller_(controller) {}

  std::vector<Intervention> take(Rows rows) {
    job_.seen.queue_reason.clear();
    job_.seen.shown_width.reset();
    job_.seen.awaits_nice = job_.seen.awaits_release = false;
    job_.seen.is_all_held = true;
    job_.seen.is_barred = job_.seen.is_set_back = false;
    for (const Attempt& attempt : job_.attempts()) {
      const bool took_it = attempt.controller_started == controller_.started &&
                           attempt.sent_at > controller_.started;
      if (took_it || attempt.seen_under == controller_.started) remembered_.insert(attempt.token);
    }
    for (auto& [index, task] : job_.tasks()) {
      task.seen.place = Place::absent;
      for (Run& run : task.runs()) run.seen.completing = false;
    }
    for (const SlurmJob* row : rows) take(*row);
    for (auto& [index, task] : job_.tasks()) note_absences(index, task);
    prefer_live_attempt();
    job_.seen.in_view = true;
    job_.seen.awaits_funds = unfunded_reason_ && !has_funded_task_;
    if (job_.seen.awaits_funds) job_.seen.queue_reason = *unfunded_reason_;
    note_estimate();

    if (job_.stop()) {
      interventions_.clear();
      for (const auto& [token, id] : live_jobs_)
        interventions_.push_back({token, job_.row().user, id});
    }
    return std::move(interventions_);
  }

 private:
  void take(const SlurmJob& row) {
    const Attempt* attempt = job_.recognise(row);
    if (!attempt) return;
    job_.note_shown(row, controller_);
    if (!has_ended(row.state)) {
      live_jobs_.emplace(row.token, row.job);
      check_size(*attempt, row);
      check_width(*attempt, row);
    }
    if (row.state == SlurmState::pending && (job_.seen.deferral.why || has_cost_bound(job_)))
      job_.note_holds();
    if (!has_ended(row.state))
      job_.seen.is_all_held &= row.state == SlurmState::pending && is_held(row) && !row.preparing;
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
      Task* task = job_.find_task(index);
      const bool wanted =
          task && !task->outcome() && take(*attempt, row, index, *task) && !task->stop();
      if (!wanted && !has_ended(row.state)) unwanted.tasks.push_back(index);
      if (wanted && is_misheld(row, *task, misheld.nice.has_value()))
        misheld.tasks.push_back(index);
      if (wanted && may_retry(row, *task) && !must_hold(job_, *task)) retry.tasks.push_back(index);
    }
    job_.seen.awaits_nice |= misheld.nice && !misheld.tasks.empty();
    const bool releases = misheld.act == Act::release && !misheld.tasks.empty();
    job_.seen.awaits_release |= releases;
    if (unwanted.tasks.empty() && releases) reschedule(*attempt, row);
    order(std::move(unwanted));
    if (!releases || job_.seen.deferral.is_known) order(std::move(misheld));
    order(std::move(retry));
    // After a hold, so that a later deadline cannot let it start now.
    if (!releases) reschedule(*attempt, row);
    unbar(*attempt, row);
  }

  // A restored journal adopts attempts in any order.
  void prefer_live_attempt() {
    const auto is_live = [&](const Attempt& each) {
      return each.is<Attempt::Known>() && live_jobs_.contains({each.token, *each.slurm_job()});
    };
    const auto& attempts = job_.attempts();
    const auto live = std::ranges::find_if(attempts, is_live);
    if (live != attempts.end() && attempts.back().is<Attempt::Known>() && !is_live(attempts.back()))
      job_.put_last(live->token);
  }

  void unbar(const Attempt& attempt, const SlurmJob& row) {
    if (!row.is_barred || attempt.is_superseded() || attempt.is_outdated) return;
    job_.seen.is_barred = true;
    if (job_.progress().proposal || !job_.seen.is_journal_current) return;
    order({.token = row.token,
           .user = row.user,
           .job = row.job,
           .tasks = row.tasks,
           .only_pending = true,
           .act = Act::unbar});
  }

  // Slurm may have terms that the journal has not, or not yet.
  [[nodiscard]] bool may_be_amended(const SlurmJob& row) const {
    const auto& proposal = job_.progress().proposal;
    return row.marked && (!job_.seen.is_journal_current || (proposal && job_.row().history_lost));
  }

  // Returns whether a crash has brought back a time limit of before an amendment.
  bool retime(const Attempt& attempt, const SlurmJob& row) {
    const std::int64_t minutes = walltime_seconds(job_) / 60;
    if (attempt.retimed_under == controller_.started || row.demand.minutes == minutes ||
        std::ranges::count(attempt.former_minutes, row.demand.minutes) == 0)
      return false;
    order({.token = row.token,
           .user = row.user,
           .job = row.job,
           .tasks = row.tasks,
           .act = Act::retime,
           .minutes = minutes});
    return true;
  }

  // An operator's own deadline stays, unless ours must take its place.
  void reschedule(const Attempt& attempt, const SlurmJob& row) {
    const std::optional<Timestamp>& deadline = job_.seen.deferral.deadline;
    if (row.state != SlurmState::pending || row.preparing || row.deadline == deadline ||
        attempt.is_superseded() || (!deadline && !attempt.has_deadline))
      return;
    job_.note_deadline(row.token);
    order({.token = row.token,
           .user = row.user,
           .job = row.job,
           .tasks = row.tasks,
           .only_pending = true,
           .act = Act::reschedule,
           .deadline = deadline});
  }

  // An operator's hold is not ours to lift, nor is one that came with a requeue.
  bool is_misheld(const SlurmJob& row, Task& task, bool awaits_nice) const {
    const bool held = is_held(row);
    if ((!job_.progress().uses_holds && !awaits_nice) || row.state != SlurmState::pending ||
        (held && row.reason != held_by_user))
      return false;
    // A hold on a job that is being set up takes effect only if Slurm requeues it.
    const std::int64_t held_at = row.restart + (row.preparing ? 1 : 0);
    const bool is_kept = must_not_run(job_, task);
    if (!held && is_kept && held_at > 0) task.note_hold_after_requeue(held_at);
    if (row.restart == 0) return must_hold(job_, task) != held;
    // A restored journal cannot tell whose it is, and the tenant's release must still work.
    return (task.is_held_again(row.restart) || job_.row().history_lost) && is_kept != held;
  }

  void order(Intervention intervention) {
    if (intervention.tasks.empty()) return;
    if (!job_.request().spec.array) intervention.tasks.clear();
    interventions_.push_back(std::move(intervention));
  }

  // Slurm's estimate shifts with each pass of its scheduler, and each change would be a report.
  void note_estimate() {
    std::optional<Timestamp>& kept = job_.seen.expected_start;
    if (!kept || !estimate_ || std::chrono::abs(*kept - *estimate_) > estimate_slack)
      kept = estimate_;
  }

  // The site has accepted the proposal in the lost time, and the market has not heard.
  [[nodiscard]] bool shows_proposal(const Attempt& attempt, const SlurmJob& row) const {
    if (!job_.progress().proposal || !job_.row().history_lost || row.is_barred) return false;
    Job after = job_;
    after.accept_proposal();
    return !change_beyond_request(job_, attempt, row, controller_.started).empty() &&
           change_beyond_request(after, attempt, row, controller_.started).empty();
  }

  void check_size(const Attempt& attempt, const SlurmJob& row) {
    if (shows_proposal(attempt, row)) job_.accept_proposal();
    const auto& proposal = job_.progress().proposal;
    const bool is_pending = row.state == SlurmState::pending;
    if ((proposal && proposal->is_admitted()) || (row.marked && !job_.seen.is_journal_current) ||
        (is_pending &&
         (attempt.is_outdated || (attempt.is_superseded() && row.restart == 0) || row.is_barred)) ||
        retime(attempt, row))
      return;
    const std::string change = change_beyond_request(job_, attempt, row, controller_.started);
    if (change.empty()) return;
    job_.request_stop({JobState::cancelled,
                       {ReasonCode::changed_in_slurm,
                        "the job was changed in Slurm beyond its signed request: " + change}});
  }

  void check_width(const Attempt& attempt, const SlurmJob& row) {
    const auto shown = width_shown(job_, row);
    if (!shown || attempt.is_superseded() || std::exchange(job_.seen.shown_width, shown)) return;
    if (shown == job_.width()) {
      job_.seen.width_seen_under = controller_.started;
      job_.seen.peak_since_seen = job_.width();
      return;
    }
    interventions_.push_back({.token = row.token,
                              .user = row.user,
                              .job = row.job,
                              .act = Act::throttle,
                              .throttle = job_.width()});
  }

  void note_pending(Task& task, const SlurmJob& row) const {
    task.seen.queued_as = {row.token, row.id, row.restart};
    if (row.preparing) task.note_setup({row.token, row.restart, controller_.now});
    if (row.preparing || !task.is_queued())
      task.seen.place = row.preparing ? Place::configuring : Place::queued;
    // Until the nodes are done with it, a requeued job still shows that it was preempted.
    for (Run& run : task.runs()) {
      if (row.grace != Grace::none && run.token() == row.token && run.restart() == row.restart - 1)
        run.note_grace(row);
    }
  }

  void note_prolog(Run& run, const SlurmJob& row) const {
    if (row.preparing && run.prolog() != Prolog::over) {
      run.note_in_prolog();
    } else if (run.is_preparing() && !run.is_brief() &&
               (run.seen.node_silences >= node_silences_max || !controller_.has_prolog)) {
      run.leave_prolog(false);
    }
  }

  // Slurm hands out any GPU that a partition has, also one that came after the submit.
  void check_gpus(Run& run) {
    for (const auto& [type, count] : run.allocation().value_or(Allocation{}).gpus) {
      if (job_.request().prices.gpu_hour.contains(type)) continue;
      if (run.is_brief()) run.excuse();
      job_.request_stop(
          {JobState::cancelled,
           {ReasonCode::not_offered,
            "Slurm gave it a GPU of type " + in_quotes(type) + ", which is not on offer"}});
    }
  }

  void ping(TaskIndex index, Run& run, const SlurmJob& row) {
    if (!run.seen.pulse || controller_.now - run.seen.pinged_at < ping_interval) return;
    run.seen.pinged_at = controller_.now;
    order({.token = row.token,
           .user = row.user,
           .job = row.job,
           .tasks = {index},
           .act = Act::signal,
           .signal = ping_signal(job_.request().spec)});
  }

  void press(TaskIndex index, Run& run, const SlurmJob& row) {
    const auto act = press_yield(job_, run, controller_);
    if (!act || (act == Act::signal && controller_.now - run.seen.warned_at < ping_interval))
      return;
    run.seen.warned_at = controller_.now;
    order({.token = row.token,
           .user = row.user,
           .job = row.job,
           .tasks = {index},
           .act = *act,
           .signal = yield_signal(job_.request().spec),
           .restart = row.restart});
  }

  // Whether the run cannot be one that a crashed controller brought back.
  [[nodiscard]] bool is_sure_of(const Attempt& attempt, const Run& run, const SlurmJob& row,
                                bool is_new) const {
    if (began_under(attempt, run, controller_)) return true;
    // A new run of an old attempt may be one that we dropped as trivial.
    return is_new && !attempt.is_superseded() && remembered_.contains(row.token) &&
           run.start() >= controller_.in_charge_since;
  }

  // These three return whether the record should live on.
  bool take(const Attempt& attempt, const SlurmJob& row, TaskIndex index, Task& task) {
    if (row.restart > 0) restarts_[index] = std::max(restarts_[index], row.restart);
    return row.state == SlurmState::pending ? take_pending(attempt, row, task)
                                            : take_run(attempt, row, index, task);
  }

  bool take_pending(const Attempt& attempt, const SlurmJob& row, Task& task) {
    if ((attempt.is_superseded() || attempt.is_outdated) && row.restart == 0) return false;
    task.drop_placeholder(row);
    task.expect_earlier_runs(row);
    note_pending(task, row);
    job_.seen.is_set_back |=
        row.is_delayed || (!row.is_barred && !job_.row().history_lost &&
                           row.demand.nice > std::max({attempt.nice, std::int64_t{0},
                                                       attempt.granted.value_or(Demand{}).nice}));
    task.forget_claims();
    if (lacks_funds(job_, task)) {
      if (!unfunded_reason_) unfunded_reason_ = row.reason;
    } else {
      has_funded_task_ = true;
      // A begin time is only ever ours, and Slurm goes on naming it for a while.
      const bool was_barred = row.reason == "BeginTime" && row.restart == 0 &&
                              (row.is_barred || job_.progress().amendments_decided > 0);
      if (job_.seen.queue_reason.empty() && !was_barred) job_.seen.queue_reason = row.reason;
    }
    if (row.expected_start)
      estimate_ = std::min(*row.expected_start, estimate_.value_or(Timestamp::max()));
    return !attempt.is_superseded();
  }

  [[nodiscard]] bool is_trivial_end(const SlurmJob& row) const {
    Run shown = Run::first_seen({}, row.start, Prolog::unwatched, 0);
    shown.take_record(row, controller_.now, controller_);
    return shown.has_ended() && shown.is_trivial();
  }

  bool take_run(const Attempt& attempt, const SlurmJob& row, TaskIndex index, Task& task) {
    const bool is_new = !task.find_run(row);
    if (is_new && attempt.is_superseded() && row.restart == 0 && is_trivial_end(row)) return true;
    Run& run = record_run(job_, task, row, controller_);
    if (run.vouched().under == Timestamp{} && !run.has_ended() &&
        is_sure_of(attempt, run, row, is_new))
      run.vouch_under(controller_);
    shown_.emplace(index, row.token, row.id, row.start);
    // A killed controller comes back with runs that it had already seen end.
    if (run.has_ended() && !has_ended(row.state)) return false;
    if (!run.has_ended()) {
      run.note_grace(row);
      run.note_sizes(sizes_shown(job_, run, row));
      run.take_record(row, controller_.now, controller_);
      if (run.has_ended() && row.shrunk_at && controller_.has_accounting) run.await_sizes();
      task.forget_claims();
    }
    run.seen.completing = row.completing && controller_.now - run.until() < completing_patience;
    if (run.has_ended()) return true;

    note_prolog(run, row);
    if (is_new) check_gpus(run);
    run.is_in_doubt(controller_) ? ping(index, run, row) : run.vouch_for_progress();
    // Slurm may let it go on: OverTimeLimit does, and so does a limit that was raised.
    if (run.vouched().seconds - run.setup_seconds() > allowed_seconds(job_) &&
        (!may_be_amended(row) || row.demand.minutes * 60 <= allowed_seconds(job_)) &&
        run.eviction() == Eviction::none)
      run.evict(Eviction::walltime);
    // A hold that came just after its start takes effect if it is requeued.
    if (row.reason == held_by_user && job_.progress().uses_holds)
      task.note_hold_after_requeue(row.restart + 1);
    if (run.yield()) press(index, run, row);
    // Attempts share their slots, so an owner who requeued an old one would get that run for free.
    return is_one_of(run.eviction(), Eviction::none, Eviction::yield) &&
           (!attempt.is_superseded() || row.restart == 0);
  }

  // A requeued task can end in the queue and be purged, and then only accounting says how.
  static void expect_run_after_requeue(Task& task) {
    if (task.is_queued() || task.runs().empty()) return;
    const Run& last = *std::ranges::max_element(
        task.runs(), {}, [](const Run& run) { return std::pair{run.slot(), run.start()}; });
    if (last.state() == SlurmState::requeued)
      task.expect_run({last.token(), last.id(), last.restart() + 1});
  }

  void note_absences(TaskIndex index, Task& task) {
    if (task.outcome()) return;
    for (Run& run : task.runs()) {
      if (!run.is_live() || shown_.contains({index, run.token(), run.id(), run.start()})) continue;
      run.vanish();
      if (restarts_[index] > run.restart()) run.watch_nodes();
    }
    for (const Attempt& attempt : job_.attempts()) {
      if (attempt.is<Attempt::Known>() && !task.is_queued() &&
          std::ranges::count(task.runs(), attempt.token, &Run::token) == 0) {
        // Slurm keeps no record of a pending task that was cancelled by its index, and purges that
        // of a whole job. Only a crash loses one that nobody took out.
        task.expect_run({attempt.token},
                        remembered_.contains(attempt.token) && !attempt.is_outdated);
      }
    }
    expect_run_after_requeue(task);
    for (Run& run : task.runs()) {
      if (!controller_.has_accounting && run.awaits_record()) run.give_up_search();
    }
  }

  Job& job_;
  const Controller& controller_;
  std::set<std::tuple<TaskIndex, std::string, SlurmJobId, std::optional<Timestamp>>> shown_;
  std::set<std::pair<std::string, SlurmJobId>> live_jobs_;
  std::set<std::string>
      remembered_;  // Attempts that this very controller took, or has shown before.
  std::map<TaskIndex, std::int64_t> restarts_;  // The highest in this view.
  std::optional<Timestamp> estimate_;
  std::optional<std::string> unfunded_reason_;  // Slurm's, for a pending task that lacks funds.
  bool has_funded_task_ = false;                // That is pending.
  std::vector<Intervention> interventions_;
};

}  // namespace

bool began_under(const Attempt& attempt, const Run& run, const Controller& controller) {
  // This fails for one from before a restored journal, which may have missed a takeover.
  return attempt.controller_started == controller.started && run.start() > controller.started;
}

Run& record_run(const Job& job, Task& task, const SlurmJob& row, const Controller& controller) {
  // An owner who lowers the time limit can blur what the record tells of the set-up.
  const bool tells_setup = row.demand.minutes * 60 == walltime_seconds(job);
  return task.record_run(row, controller.has_prolog, tells_setup ? row.setup_seconds : 0);
}

std::vector<Intervention> observe(Job& job, Rows rows, const Controller& controller) {
  return Observation{job, controller}.take(rows);
}

}  // namespace spillway
