// A task's final state and its reason's code are true, and stay as they are.
#include <fmt/core.h>

#include <ranges>

#include "tests/sim/checks/review.hpp"

namespace spillway::sim {
namespace {

using enum KnownLimit;
using Code = ReasonCode;

constexpr std::int64_t failed_starts = 5;

// The state that goes with a code, whether the code is true, and what may excuse it if not.
struct Judgement {
  JobState state{};
  bool is_true = false;
  std::vector<Cause> causes;
};

class TaskJudge {
 public:
  TaskJudge(Review& review, const JobTruth& job, TaskIndex index, const Status& status)
      : review_(review),
        world_(review.world),
        job_(job),
        index_(index),
        task_(job.tasks.at(index)),
        status_(status),
        final_(review.final_time(job)) {}

  [[nodiscard]] Judgement judge() const {
    using enum JobState;
    switch (status_.reason_code) {
      case Code::succeeded:
        return script_ended(completed, 0);
      case Code::exit_code:
        return script_ended(failed, status_.exit_code.value_or(-1));
      case Code::disk_full:
        return disk_full();
      case Code::time_limit:
        return timed_out();
      case Code::out_of_memory:
        return {failed, ended_as(SlurmState::out_of_memory)};
      case Code::node_failure:
        return {failed, ended_as(SlurmState::node_failed)};
      case Code::preempted:
        return {failed,
                ended_as(SlurmState::preempted) || task_.has_run([](const RunTruth& run) {
                  return run.was_in_the_way && !run.script_finished;
                }),
                // Only its note could tell that it had ended by itself.
                {{altered_claim, job_.erases_claims() && task_.has_run(&RunTruth::was_in_the_way)},
                 {note_lost, job_.lost_a_note && task_.has_run(&RunTruth::was_in_the_way)}}};
      case Code::launch_failed:
        return {failed, ended_as(SlurmState::launch_failed)};
      case Code::start_failed:
        return start_failed();
      case Code::cancelled_in_slurm:
        return cancelled_in_slurm();
      case Code::cancelled_by_tenant:
        return {cancelled, job_.cancelled_at || task_.cancelled_at};
      case Code::closed_by_market:
        return {cancelled, job_.closed_by_ledger.has_value()};
      case Code::dependency_failed:
        return dependency_failed();
      case Code::expired:
        return expired();
      case Code::cost_ceiling:
        return has_spent(job_.request.ceiling);
      case Code::cost_bound_reached:
        return has_spent(job_.request.ceiling - job_.full_run);
      case Code::withdrawn:
        return {cancelled,
                job_.twin != nullptr && !task_.has_started(),
                {{altered_claim, job_.erases_claims()}}};
      case Code::changed_in_slurm:
        return {cancelled, job_.was_enlarged};
      case Code::not_offered:
        return {cancelled, any_run_of_job([](const RunTruth& run) {
                  return run.allocation.gpus.contains(unpriced_gpu);
                })};
      case Code::stopped_by_site:
        return {cancelled,
                false,
                {{journal_lost, was_fence_forgotten()},
                 {stall_unseen, ran_out_in_unseen_stall()},
                 {rolled_back, job_.twin != nullptr && any_run_of_job([](const RunTruth& run) {
                                 return run.crashed_at.has_value();
                               })}}};
      case Code::tenant_not_served:
        return {rejected, job_.tenant == "stranger"};
      case Code::key_handed_over:  // A job that may move can reach a site after the handover.
        return {rejected,
                job_.has_retired_key && job_.request.move,
                {{journal_lost, job_.has_retired_key && lost_since(job_.posted_at)},
                 {ledger_lost,
                  job_.has_retired_key && world_.lost_by_ledger.meets(job_.posted_at, final_)}}};
      case Code::slurm_refused:
        return {rejected, job_.refused_by_slurm};
      case Code::unstartable:
        return {rejected, job_.unstartable};
      case Code::lost_by_slurm:
        return lost_by_slurm();
      case Code::claims_missing:
        return claims_missing();
      default:
        return {};
    }
  }

  // A state that says that it never started must not hide a run.
  [[nodiscard]] Judgement judge_start() const {
    const auto ran = [](const RunTruth& run) {
      return run.script_started && !run.follows_completion;
    };
    const auto was_shown = [&](const RunTruth& run) {
      return ran(run) && review_.was_end_shown(job_, run);
    };
    return {status_.state,
            status_.started_at || !task_.has_run(ran),
            {{end_unrecorded, !task_.has_run(was_shown)},
             {altered_claim, job_.erases_claims()},
             {journal_lost, lost_since(job_.posted_at)}}};
  }

 private:
  [[nodiscard]] bool ended_as(SlurmState state) const {
    return std::ranges::count(task_.ends, state, &RecordEnd::state) > 0;
  }
  [[nodiscard]] bool was_cancelled_by(Actor actor) const {
    return std::ranges::any_of(task_.ends, [&](const RecordEnd& end) {
      return end.state == SlurmState::cancelled && end.by == actor;
    });
  }
  [[nodiscard]] bool lost_since(Timestamp from) const {
    return job_.lost_by_journal.meets(from, final_);
  }
  // A fence can land long after it was sent, if the workspace hangs.
  [[nodiscard]] bool was_fence_forgotten() const {
    if (!task_.fenced_at) return false;
    const bool waited = world_.workspace_hung.times().meets(*task_.fenced_at, *task_.fenced_at);
    return lost_since(waited ? job_.posted_at : *task_.fenced_at);
  }
  // The daemon ended it at its time limit, and learnt only then that it had never started.
  [[nodiscard]] bool ran_out_in_unseen_stall() const {
    return !task_.has_started() && task_.has_run([&](const RunTruth& run) {
      return run.stalled && run.was_ended_by(Actor::daemon) &&
             run.seconds >= job_.least_walltime() &&
             review_.blind.meets(run.start, run.last_moment());
    });
  }
  [[nodiscard]] bool had_others_end() const {
    return std::ranges::count(task_.ends, Actor::other_jobs_process, &RecordEnd::by) > 0;
  }
  template <class Test>
  [[nodiscard]] bool any_run_of_job(Test test) const {
    return std::ranges::any_of(std::views::values(job_.tasks),
                               [&](const TaskTruth& task) { return task.has_run(test); });
  }

  [[nodiscard]] Judgement script_ended(JobState state, std::int64_t code) const {
    const bool is_erased = job_.erases_claims() && task_.has_started();
    const bool is_wrappers = code >= exit_claim_lost && code <= exit_code_withheld;
    return {state,
            task_.has_finished() && job_.exit_code == code &&
                (code == 0) == (state == JobState::completed),
            // A daemon that was away cannot tell when a backup took over.
            {{reused_id, had_others_end() &&
                             world_.daemon_down.times().meets(world_.epoch, task_.submits.back())},
             {journal_lost, code == killed_by_term && task_.has_run(&RunTruth::was_told_to_yield) &&
                                lost_since(job_.posted_at)},
             {altered_claim, is_erased && (is_wrappers || had_others_end())},
             {altered_claim, job_.script == Script::erases_folder && is_wrappers &&
                                 any_run_of_job([](const RunTruth& run) {
                                   return run.script_started.has_value();
                                 })}}};
  }

  [[nodiscard]] Judgement disk_full() const {
    Judgement judged = status_.exit_code ? script_ended(JobState::failed, *status_.exit_code)
                                         : Judgement{JobState::failed, true};
    if (task_.has_run(
            [&](const RunTruth& run) { return failed_near_full_workspace(review_, run); }))
      return judged;
    return {
        JobState::failed, false, {{journal_lost, judged.is_true && lost_since(job_.posted_at)}}};
  }

  [[nodiscard]] Judgement timed_out() const {
    // Slurm counts a node's prolog, and a wait for the workspace, against the limit.
    const auto ran_out = [&](const RunTruth& run) { return run.seconds >= job_.least_walltime(); };
    const auto seemed_to = [&](const RunTruth& run) {
      return run.seconds_shown > job_.least_walltime();
    };
    Judgement judged{JobState::timeout, task_.has_run(ran_out)};
    for (const RunTruth& run : task_.runs | std::views::filter(seemed_to)) {
      const bool was_ghost = run.crashed_at && run.ended_as(SlurmState::timeout);
      judged.causes.push_back({rolled_back, was_ghost && !run.script_finished});
      judged.causes.push_back({altered_claim, was_ghost && job_.erases_claims()});
      for (const auto& [limit, seconds] : billable(review_, job_, run).above)
        judged.causes.push_back({limit, seconds > 0});
    }
    return judged;
  }

  [[nodiscard]] Judgement start_failed() const {
    const auto failed = [](const RunTruth& run) { return !run.script_started; };
    const auto was_refused_again = [](const RunTruth& run) {
      return run.restart > 0 && !run.script_started;
    };
    return {JobState::failed,
            std::ranges::count_if(task_.runs, failed) >= failed_starts ||
                task_.has_run(was_refused_again),
            {{altered_claim, job_.erases_claims() && std::ssize(task_.runs) >= failed_starts}}};
  }

  [[nodiscard]] Judgement cancelled_in_slurm() const {
    const auto is_lost_cancel = [&](const RecordEnd& end) {
      const bool waited = world_.controller_frozen.times().meets(end.at - Seconds{4}, end.at);
      return end.by == Actor::daemon &&
             job_.lost_by_journal.meets(waited ? job_.posted_at : end.at, end.at);
    };
    const auto left_no_record = [&](const RunTruth& run) {
      return !review_.was_end_shown(job_, run);
    };
    return {
        JobState::cancelled,
        was_cancelled_by(Actor::operator_) || was_cancelled_by(Actor::node),
        {{journal_lost, std::ranges::any_of(task_.ends, is_lost_cancel)},
         {rolled_back, was_cancelled_by(Actor::daemon) && !task_.rollbacks.empty() &&
                           task_.has_run(&RunTruth::was_requeued)},
         {altered_claim, job_.script != Script::honest && was_cancelled_by(Actor::wrappers_timer)},
         {altered_claim,
          job_.erases_claims() && (task_.has_run(left_no_record) || task_.landed_late)},
         {altered_claim,
          job_.erases_claims() && was_cancelled_by(Actor::daemon) && !task_.rollbacks.empty()},
         {end_unrecorded, !task_.has_started() && task_.has_run(left_no_record)}}};
  }

  [[nodiscard]] Judgement dependency_failed() const {
    Judgement judged{JobState::cancelled};
    for (const Dependency& each : job_.request.spec.conditions.dependencies) {
      const JobTruth& precedent = world_.jobs.at(each.request);
      const bool corresponds = each.kind == After::own_tasks_success &&
                               precedent.request.spec.array && precedent.tasks.contains(index_);
      bool succeeded = true;
      bool is_reported_so = !precedent.forgotten_by_ledger &&
                            (corresponds || precedent.final_state == JobState::completed);
      for (const auto& [index, task] : precedent.tasks) {
        if (corresponds && index != index_) continue;
        succeeded &= task.has_finished() && precedent.exit_code == 0;
        is_reported_so = is_reported_so &&
                         review_.statuses.at(each.request).at(index).state == JobState::completed;
      }
      const bool needs_success = is_one_of(each.kind, After::success, After::own_tasks_success);
      judged.is_true |= needs_success ? !succeeded : each.kind == After::failure && succeeded;
      judged.causes.push_back({unknown_dependency, needs_success && !is_reported_so});
      // It had ended as cancelled, until a restored ledger forgot that.
      const auto cancel = precedent.cancelled_at;
      judged.causes.push_back(
          {ledger_lost, cancel && world_.lost_by_ledger.meets(*cancel, *cancel)});
      // Of a job that it lacks, a journal has only the market's word on the whole.
      const bool is_lost = precedent.lost_by_journal.meets(precedent.posted_at, final_);
      judged.causes.push_back({journal_lost, corresponds && is_lost});
      // Nor does it know that we cancelled a job only because it was requeued after its end.
      judged.causes.push_back(
          {journal_lost, is_lost && std::ranges::any_of(std::views::values(precedent.tasks),
                                                        &TaskTruth::requeued_after_end)});
    }
    if (task_.has_started())
      return {JobState::cancelled, false, {{journal_lost, lost_since(job_.posted_at)}}};
    return judged;
  }

  [[nodiscard]] Judgement expired() const {
    const Timestamp expiry = job_.request.expires_at;
    if (expiry > final_) return {JobState::cancelled, false};
    const auto started = [](const RunTruth& run) { return run.script_started.has_value(); };
    // The daemon takes a run for one that started once it has lasted, or its prolog is over.
    const auto started_early = [&](const RunTruth& run) {
      return started(run) && review_.noticed_by(*run.wrapper_at) < expiry;
    };
    // An array is held in Slurm for its dependencies too.
    const bool was_held = job_.held_at || (job_.request.spec.array &&
                                           !job_.request.spec.conditions.dependencies.empty());
    return {JobState::cancelled,
            !any_run_of_job(started) || was_held,
            {{ended_in_race, !any_run_of_job(started_early)},
             {passes_for_prolog, !any_run_of_job([&](const RunTruth& run) {
                return started(run) && (!run.was_requeued || run.seconds > 1);
              })},
             {altered_claim, job_.erases_claims()},
             {journal_lost, lost_since(job_.posted_at)}}};
  }

  [[nodiscard]] Judgement has_spent(Money amount) const {
    Money used;
    std::vector<std::pair<KnownLimit, Money>> more;
    for (const TaskTruth& task : std::views::values(job_.tasks)) {
      for (const RunTruth& run : task.runs) {
        const Billable bill = billable(review_, job_, run);
        used += cost_of(job_, run, bill.most);
        for (const auto& [limit, seconds] : bill.above)
          more.emplace_back(limit, cost_of(job_, run, seconds));
        // Only its extra runs took it so close that one counted which then turned out to be free.
        if (job_.script == Script::poses_as_wrapper && run.was_told_to_yield)
          more.emplace_back(altered_claim, cost_of(job_, run, run.seconds));
      }
    }
    Judgement judged{JobState::cancelled, used >= amount};
    for (const auto& [limit, cost] : more) {
      used += cost;
      judged.causes.push_back({limit, used >= amount});
    }
    return judged;
  }

  // Only where Slurm lost the end of the last run, and its script left no result.
  [[nodiscard]] Judgement lost_by_slurm() const {
    const auto ran = [](const RunTruth& run) { return run.script_started.has_value(); };
    auto runs = task_.runs | std::views::reverse | std::views::filter(ran);
    if (runs.empty()) return {JobState::lost, false};
    const RunTruth& last = runs.front();
    const bool is_end_lost =
        last.crashed_at || !review_.was_end_shown(job_, last) ||
        (last.was_requeued && (!task_.rollbacks.empty() || task_.runs.back().crashed_at));
    return {JobState::lost,
            is_end_lost && !last.script_finished,
            {{reused_id, last.shared_its_id},
             {altered_claim, is_end_lost && job_.erases_claims()},
             {altered_claim, job_.script == Script::poses_as_wrapper && last.restart > 0},
             {journal_lost, !last.script_finished && lost_since(job_.posted_at)}}};
  }

  [[nodiscard]] Judgement claims_missing() const {
    const bool is_erased = job_.erases_claims() && any_run_of_job([](const RunTruth& run) {
                             return run.script_started.has_value();
                           });
    const auto gave_up_late = [&](const RunTruth& run) {
      return run.wrapper_at && !run.script_started && run.seconds > 60;
    };
    if (status_.state == JobState::lost) return {JobState::lost, is_erased};
    return {JobState::failed, is_erased, {{slow_refusal, task_.has_run(gave_up_late)}}};
  }

  Review& review_;
  const World& world_;
  const JobTruth& job_;
  const TaskIndex index_;
  const TaskTruth& task_;
  const Status& status_;
  const Timestamp final_;
};

void check_log(Review& review, const JobTruth& job, TaskIndex index) {
  const auto log = review.books.log(job.tenant, {job.id, index}).value();
  const Timestamp now = review.world.now();
  review.findings.require(Promise::true_state, job.id, log.complete && log.data.data == log_text,
                          fmt::format("lacks the log of task {}", index),
                          {{ledger_lost, review.world.lost_by_ledger.meets(job.posted_at, now)},
                           {journal_lost, job.lost_by_journal.meets(job.posted_at, now)}});
}

// A site that is away or whose Slurm is dead keeps a cancelled job's escrow only so long.
void check_escrow_freed(Review& review, const JobTruth& job) {
  const World& world = review.world;
  if (!job.cancelled_at || world.lost_by_ledger.meets(job.posted_at, world.now())) return;
  Intervals stopped;
  stopped.add(world.ledger_down.times(), Seconds{10});
  stopped.add(world.ledger_full.times(), Seconds{10});
  review.findings.require(
      Promise::true_state, job.id,
      review.final_time(job) <=
          stopped.after_clear(*job.cancelled_at, world.site_timeout + Seconds{5}),
      "stayed open for longer than the site timeout after its cancel");
}

// It is `cancelled` only if the site never had it, and `lost` only after the site timeout.
void check_closing(Review& review, const JobTruth& job, TaskIndex index, const Status& status) {
  const World& world = review.world;
  const Timestamp at = *job.closed_by_ledger;
  const Code code = status.reason_code;
  const bool has_cause = (code == Code::site_timeout && at >= world.epoch + world.site_timeout) ||
                         (code == Code::expired && at >= job.request.expires_at) ||
                         (code == Code::cancelled_by_tenant && job.cancelled_at);
  review.findings.require(Promise::true_state, job.id, has_cause,
                          fmt::format("was falsely closed by the ledger for {}", name_of(code)));
  const bool is_true = status.state == JobState::lost ? code == Code::site_timeout
                                                      : status.state == JobState::cancelled &&
                                                            !job.tasks.at(index).has_started();
  review.findings.require(
      Promise::true_state, job.id, is_true,
      fmt::format("was falsely closed by the ledger as {}", name_of(status.state)),
      {{ledger_lost, world.lost_by_ledger.meets(job.posted_at, *job.closed_by_ledger)}});
}

}  // namespace

void check_state(Review& review, const JobTruth& job, TaskIndex index, const Status& status) {
  check_escrow_freed(review, job);
  const TaskJudge judge{review, job, index, status};
  Judgement judged = judge.judge();
  const World& world = review.world;
  const bool needed_note = review.blind.meets(world.epoch, review.final_time(job));
  judged.causes.push_back(
      {note_lost, job.lost_a_note && needed_note &&
                      is_one_of(status.state, JobState::lost, JobState::timeout)});
  const bool is_ledgers = job.closed_by_ledger && status.state == job.final_state &&
                          status.ended_at == job.closed_by_ledger;
  const auto what = fmt::format("{}, {}", name_of(status.state),
                                is_ledgers ? "by the ledger" : name_of(status.reason_code));
  review.world.note("tasks " + what,
                    fmt::format("job {} task {}: {}", job.id, index, status.reason));
  if (is_ledgers) return check_closing(review, job, index, status);

  const auto problem = fmt::format("has task {} falsely {}", index, what);
  review.findings.require(Promise::true_state, job.id, judged.state == status.state, problem);
  review.findings.require(Promise::true_state, job.id, judged.is_true, problem, judged.causes);
  review.findings.require(Promise::true_state, job.id, !status.reason.empty(), "has no reason");
  if (is_one_of(status.state, JobState::cancelled, JobState::rejected)) {
    const Judgement start = judge.judge_start();
    review.findings.require(Promise::true_state, job.id, start.is_true,
                            fmt::format("hides that task {} had started", index), start.causes);
  }
  if (status.started_at && !job.closed_by_ledger) check_log(review, job, index);
}

// A refund still reaches a job that the ledger closed, or that ended before its site could read the
// cancel.
void check_stays_final(World& world, JobTruth& job, const ledger::Job& shown) {
  const Money cost = shown.cost.value_or(Money{});
  const bool was_cancelled =
      job.cancelled_at ||
      std::ranges::any_of(std::views::values(job.tasks),
                          [](const TaskTruth& task) { return task.cancelled_at.has_value(); });
  world.findings.require(Promise::true_state, job.id, shown.status.state == job.final_state,
                         "changed its final state");
  world.findings.require(Promise::one_charge, job.id,
                         cost == job.final_cost || (was_cancelled && cost < job.final_cost),
                         "changed its cost after its final state",
                         {{closed_by_ledger, job.closed_by_ledger.has_value()}});
  job.final_cost = cost;
}

}  // namespace spillway::sim
