// For how many seconds one run may be billed, by what really happened to it.
#include <ranges>

#include "daemon/job/run.hpp"
#include "tests/sim/checks/review.hpp"

namespace spillway::sim {
namespace {

using enum KnownLimit;

constexpr std::int64_t refusal_seconds = 5;
constexpr Seconds hang_slack{6};  // For the looks at both of its ends.
constexpr Seconds hang_recovery{120};
constexpr Seconds launch_time{5};  // That the daemon allows a wrapper to make its claim.

class RunBill {
 public:
  RunBill(const Review& review, const JobTruth& job, const RunTruth& run)
      : review_(review), world_(review.world), job_(job), run_(run) {}

  Billable bounds() {
    std::int64_t used = capped(run_.seconds - waited() - unheard());
    if (run_.last_moment() <= job_.amended_at) used = std::min(used, job_.least_walltime());
    // A tenant pays from when its script could start, to within three of the daemon's looks.
    const std::int64_t payable = capped(run_.seconds - waited() + tolerance() - unheard_for_long());
    const bool is_free = is_sites_fault() || failed_on_full_workspace() || gave_up();
    bill_.most = is_free ? 0 : payable;
    if (run_.script_started && !is_sites_fault() && !may_be_free())
      bill_.least = job_.script == Script::honest ? used : std::min(used, forgeable());
    take_off_hang();
    allow_above(payable);
    allow_below();
    return bill_;
  }

 private:
  [[nodiscard]] std::int64_t capped(std::int64_t seconds) const {
    return std::clamp<std::int64_t>(seconds, 0, job_.walltime());
  }
  [[nodiscard]] bool has_prolog() const { return world_.slurm.prolog != Prolog::none; }
  [[nodiscard]] bool is_prolog_hidden() const {
    return world_.slurm.prolog == Prolog::nodes_hidden && !world_.slurm.nodes_answer;
  }
  [[nodiscard]] bool gave_up() const { return run_.wrapper_at && !run_.script_started; }
  [[nodiscard]] bool was_lost_by_journal() const {
    return job_.lost_by_journal.meets(job_.posted_at, review_.noticed_by(run_.last_moment()));
  }

  [[nodiscard]] bool was_claim_out_of_reach() const {
    const auto was_in_the_way = [&](const Trouble& trouble) {
      return trouble.times().meets(run_.last_moment(), review_.billed_by(job_));
    };
    // The fence for one task of an array takes room, and its failure fails the call for all.
    return was_in_the_way(world_.workspace_hung) ||
           (job_.request.spec.array && was_in_the_way(world_.workspace_full));
  }

  // For a prolog or the workspace.
  [[nodiscard]] std::int64_t waited() const {
    if (!run_.wrapper_at) return run_.seconds;
    return has_prolog() || run_.stalled ? (*run_.wrapper_at - run_.start).count() : 0;
  }
  [[nodiscard]] std::int64_t tolerance() const { return std::min(waited(), review_.lag.count()); }

  // From the script's end until a silent controller heard of it.
  [[nodiscard]] std::int64_t unheard() const {
    return run_.script_finished ? std::max<std::int64_t>(run_.seconds - run_.seconds_at_finish, 0)
                                : 0;
  }
  [[nodiscard]] std::int64_t unheard_for_long() const {
    return std::max<std::int64_t>(unheard() - run_.note_seconds - review_.lag.count(), 0);
  }

  // Only the controller's last silence counts, and the daemon forgets it at a restart.
  [[nodiscard]] bool was_silence_missed() const {
    const Timestamp final = review_.billed_by(job_);
    const auto came_since = [&](const Trouble& trouble, Timestamp from) {
      return trouble.times().meets(from, final);
    };
    return came_since(world_.daemon_down, run_.finished_at - review_.lag) ||
           was_lost_by_journal() ||
           came_since(world_.controller_down, run_.last_moment() + Seconds{1}) ||
           came_since(world_.controller_frozen, run_.last_moment() + Seconds{1});
  }

  [[nodiscard]] bool is_sites_fault() const {
    if (run_.ends.empty()) return false;
    const SlurmState state = run_.ends.front().state;
    // No run here lasts the ten minutes from which one that yields is charged.
    const bool yields = world_.slurm.policy == LocalJobsPolicy::yield;
    return state == SlurmState::node_failed ||
           (state == SlurmState::preempted && (!world_.slurm.preempts || yields)) ||
           (run_.was_told_to_yield && is_one_of(state, SlurmState::failed, SlurmState::requeued));
  }

  [[nodiscard]] bool failed_on_full_workspace() const {
    if (!run_.ended_as(SlurmState::failed) || run_.follows_completion) return false;
    const Timestamp end = run_.ends.front().at;
    return world_.workspace_full.times().covers(end - Seconds{1}, end + review_.lag + Seconds{3});
  }

  [[nodiscard]] bool may_be_free() const {
    const bool poses_briefly =
        job_.script == Script::poses_as_wrapper && forgeable() <= refusal_seconds;
    return poses_briefly || (run_.was_in_the_way && !run_.script_finished) ||
           run_.allocation.gpus.contains(unpriced_gpu) || failed_near_full_workspace(review_, run_);
  }

  // What is left if the script's claim frees all that the site did not see of its start.
  [[nodiscard]] std::int64_t forgeable() const {
    const Intervals& blind = review_.blind_or_stalled;
    const Timestamp seen = blind.after_clear(*run_.wrapper_at, review_.lag);
    const Timestamp unstalled = blind.after_clear(*run_.wrapper_at, review_.lag + launch_time);
    std::int64_t unseen = has_prolog() ? (seen - run_.start).count() : 0;
    if (world_.workspace_hung.times().meets(run_.start - review_.lag, unstalled))
      unseen = (unstalled - run_.start).count();
    if (is_prolog_hidden()) unseen = std::max(unseen, batch_start_timeout);
    return capped(run_.seconds - unseen - unheard());
  }

  // A hang near a run's end may be free, and must be if it plainly held the run up.
  void take_off_hang() {
    const Intervals& hung = world_.workspace_hung.times();
    const Timestamp end = run_.last_moment();
    if (!run_.script_started || !hung.meets(run_.start - hang_slack, end)) return;
    const Seconds span = hung.span_in(run_.start, end);
    bill_.least = std::max<std::int64_t>(bill_.least - (span + hang_slack).count(), 0);

    const Timestamp from = hung.first_in(run_.start, end);
    const Timestamp over = from + span;
    const bool ended_soon = run_.ended_as(SlurmState::timeout)
                                ? over == end
                                : run_.was_ended_by(Actor::wrapper) && run_.finished_at >= over &&
                                      end - over <= std::min(span, hang_recovery) - hang_slack;
    const bool began_later = from > *run_.wrapper_at + 2 * review_.lag + hang_slack;
    if (!job_.needs_workspace() || !hung.covers(from, over) || !ended_soon || !began_later) return;
    const std::int64_t own = run_.seconds - waited() + tolerance() - (span - hang_slack).count();
    const std::int64_t free = std::max<std::int64_t>(bill_.most - capped(own), 0);
    bill_.most -= free;
    // The daemon forgets a hang at a restart.
    const Timestamp final = review_.billed_by(job_);
    if (review_.blind.meets(from - review_.lag, final) || was_lost_by_journal() || run_.crashed_at)
      bill_.above.push_back({stall_unseen, free});
    if (job_.script == Script::poses_as_wrapper) bill_.above.push_back({altered_claim, free});
  }

  void allow_above(std::int64_t payable) {
    const auto allow = [&](KnownLimit limit, bool is_present, std::int64_t seconds) {
      if (is_present) bill_.above.push_back({limit, seconds});
    };
    const Timestamp end = run_.last_moment();
    const std::int64_t setup = capped(run_.seconds) - payable;
    const std::int64_t without_process = capped(run_.seconds_shown) - capped(run_.seconds);
    const bool is_start_unseen =
        run_.stalled || is_prolog_hidden() || was_lost_by_journal() ||
        review_.blind.meets(run_.start - review_.lag, run_.wrapper_at.value_or(end) + review_.lag);
    allow(slow_refusal, gave_up() && (is_start_unseen ? run_.seconds : payable) > refusal_seconds,
          payable);
    allow(end_unheard,
          run_.script_finished &&
              (was_silence_missed() || was_claim_out_of_reach() || job_.erases_claims() ||
               run_.was_requeued || !run_.was_ended_by(Actor::wrapper)),
          unheard_for_long());
    allow(cause_unrecorded, gave_up() && (run_.crashed_at || !run_.was_ended_by(Actor::wrapper)),
          payable);
    allow(cause_unrecorded, (is_sites_fault() || gave_up()) && !review_.was_end_shown(job_, run_),
          payable);
    allow(full_disk_unseen,
          failed_on_full_workspace() &&
              (run_.crashed_at || was_lost_by_journal() ||
               review_.blind_or_stalled.meets(end - review_.lag, review_.billed_by(job_))),
          payable);
    allow(long_hidden_prolog, is_prolog_hidden(),
          std::min(setup, (run_.launch_at - run_.start).count() - batch_start_timeout));
    allow(altered_claim, job_.erases_claims() && is_start_unseen, setup);
    allow(altered_claim, job_.erases_claims() && (!world_.slurm.nodes_answer || has_prolog()),
          without_process);
    allow(unread_claim,
          is_start_unseen && run_.was_ended_by(Actor::wrapper) &&
              (was_claim_out_of_reach() || run_.was_requeued),
          setup);
    // The daemon watches the workspace only for a run that it has seen, and forgets at a restart.
    const Timestamp stall_end = run_.wrapper_at.value_or(end);
    allow(stall_unseen,
          run_.stalled &&
              (review_.blind.meets(run_.start - review_.lag, stall_end + review_.lag) ||
               was_lost_by_journal() ||
               (is_prolog_hidden() && (run_.launch_at - run_.start).count() > batch_start_timeout)),
          setup);
    allow(note_lost, job_.lost_a_note, unheard_for_long() + without_process);
    allow(rolled_back, run_.crashed_at.has_value(), run_.suspended_seconds);
    allow(journal_lost, is_sites_fault() && was_lost_by_journal(), payable);
    allow(reused_id, run_.shared_its_id, capped(run_.seconds_shown) - bill_.most);
    allow(journal_lost, was_lost_by_journal() && !world_.slurm.nodes_answer, without_process);
  }

  // What a view had shown before any crash, and the journal is sure to have.
  [[nodiscard]] std::int64_t kept_seconds() const {
    std::int64_t seconds = 0;
    for (const Showing& showing : run_.showings) {
      if (!showing.is_after_crash && review_.was_kept(job_, showing.at)) seconds = showing.seconds;
    }
    if (world_.daemon_down.times().meets(run_.start, review_.billed_by(job_)))
      seconds -= seconds % progress_step_seconds;
    return seconds;
  }

  // The task had ended, but a crash brought its record back and Slurm then requeued that.
  [[nodiscard]] bool follows_undone_end() const {
    return std::ranges::any_of(std::views::values(job_.tasks), [&](const TaskTruth& task) {
      return task.has_run([&](const RunTruth& earlier) {
        return earlier.id == run_.id && earlier.restart < run_.restart && earlier.ends.size() > 1;
      });
    });
  }

  void allow_below() {
    if (bill_.least == 0) return;
    const auto allow = [&](KnownLimit limit, bool is_present, std::int64_t seconds) {
      if (is_present) bill_.below.push_back({limit, std::min(seconds, bill_.least)});
    };
    const std::int64_t unshown = run_.seconds - kept_seconds();
    const bool ended_itself = run_.was_ended_by(Actor::wrapper);
    const bool is_end_shown = review_.was_end_shown(job_, run_);
    // An idle daemon may not have seen the new controller yet when it submits.
    const bool follows_crash =
        world_.controller_down.times().meets(job_.posted_at - idle_look, run_.start);
    allow(end_unrecorded, !is_end_shown, unshown);
    const bool was_unseen_at_crash =
        std::ranges::none_of(run_.showings, &Showing::has_ended) &&
        world_.controller_down.times().meets(run_.start, review_.billed_by(job_));
    allow(never_vouched, (run_.crashed_at || was_unseen_at_crash) && !ended_itself, unshown);
    allow(never_vouched, follows_crash && (!ended_itself || !is_end_shown), bill_.least);
    allow(undated_start,
          run_.was_requeued || (!ended_itself && was_claim_out_of_reach()) || !is_end_shown,
          bill_.least - forgeable());
    // A new daemon does not know since when the workspace has been stalled.
    const bool forges_in_stall =
        job_.script == Script::forges_claim &&
        world_.workspace_hung.times().meets(run_.start, run_.last_moment());
    allow(undated_start,
          (forges_in_stall || (!ended_itself && was_claim_out_of_reach())) &&
              (world_.daemon_down.times().meets(run_.start, review_.billed_by(job_)) ||
               was_lost_by_journal()),
          bill_.least);
    const bool may_have_rival =
        std::ranges::any_of(std::views::values(job_.tasks), &TaskTruth::landed_late);
    allow(altered_claim, job_.erases_claims() && (run_.crashed_at || may_have_rival), bill_.least);
    allow(altered_claim,
          job_.erases_claims() && !ended_itself &&
              world_.controller_down.times().meets(run_.start, review_.billed_by(job_)),
          unshown);
    allow(rolled_back,
          run_.ends.size() > 1 && is_one_of(run_.ends.back().state, SlurmState::node_failed,
                                            SlurmState::preempted, SlurmState::requeued),
          bill_.least);
    allow(passes_for_prolog,
          has_prolog() && (run_.was_requeued || !is_end_shown) &&
              std::min(run_.seconds, is_end_shown ? run_.seconds : kept_seconds()) - waited() <=
                  refusal_seconds,
          bill_.least);
    allow(altered_claim, job_.erases_claims() && run_.was_in_the_way, bill_.least);
    allow(note_lost, job_.lost_a_note && run_.was_in_the_way, bill_.least);
    allow(altered_claim, job_.script == Script::poses_as_wrapper && !is_end_shown, bill_.least);
    // Its task stays open, and a new daemon takes a later stall for one that the run waited out.
    allow(altered_claim,
          job_.script == Script::poses_as_wrapper &&
              world_.daemon_down.times().meets(run_.start, review_.billed_by(job_)) &&
              world_.workspace_hung.times().meets(run_.start, review_.billed_by(job_)),
          bill_.least);
    allow(rolled_back, follows_undone_end(), bill_.least);
    allow(requeued_after_end, run_.follows_completion, bill_.least);
    allow(note_lost, job_.lost_a_note && run_.crashed_at, bill_.least);
    allow(reused_id, run_.shared_its_id, bill_.least);
    allow(journal_lost, was_lost_by_journal(), bill_.least);
  }

  const Review& review_;
  const World& world_;
  const JobTruth& job_;
  const RunTruth& run_;
  Billable bill_;
};

}  // namespace

Billable billable(const Review& review, const JobTruth& job, const RunTruth& run) {
  return RunBill{review, job, run}.bounds();
}

Money cost_of(const JobTruth& job, const RunTruth& run, std::int64_t seconds) {
  return cost_of(held_for(run.allocation, seconds), job.request.prices);
}

// The daemon cannot tell since when it was full, if it could not look as the run ended.
bool failed_near_full_workspace(const Review& review, const RunTruth& run) {
  return std::ranges::any_of(run.ends, [&](const RecordEnd& end) {
    const Timestamp seen = review.blind_or_stalled.after_clear(end.at, review.lag);
    // A run that a hang held up counts as having ended so much earlier.
    const Timestamp from = (run.script_finished ? std::min(run.finished_at, end.at) : end.at) -
                           review.world.workspace_hung.times().span_in(run.start, end.at);
    // The note of a script that a silent controller did not hear end decides its state.
    const bool has_failed = end.state == SlurmState::failed ||
                            (run.script_finished && run.script_failed && end.at > run.finished_at);
    return has_failed && review.world.workspace_full.times().meets(from - Seconds{1}, seen);
  });
}

}  // namespace spillway::sim
