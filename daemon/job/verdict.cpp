#include "daemon/job/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <ranges>

#include "daemon/job/guard.hpp"
#include "daemon/job/yielding.hpp"

namespace spillway {
namespace {

using Kind = Verdict::Kind;
using Code = ReasonCode;

constexpr std::int64_t failed_starts_max = 5;
constexpr std::int64_t attempts_max = 1000;
constexpr std::size_t purged_attempts_max = 3;
// No wrapper needs this long to make its claim, so such a run has started its script.
constexpr std::int64_t unclaimed_seconds_max = 60;
constexpr std::int64_t refusal_seconds_max = 10;
constexpr std::chrono::minutes id_reuse_time{10};

std::int64_t shell_status(const Run& run) {
  return run.signal() != 0 ? signal_base + run.signal() : run.exit_code();
}

bool is_evicted(const Run& run) { return run.is_ghost() || run.eviction() == Eviction::second_run; }

// A node cancels a job that it will not launch and cannot have requeued, as when a killed
// controller has just reused an id. At any other time, a cancel is someone's wish.
bool may_be_refused_launch(const Job& job, const Run& run, const Controller& controller) {
  const Attempt* attempt = job.find_attempt(run.token());
  return run.state() == SlurmState::cancelled && run.eviction() == Eviction::none && run.start() &&
         run.seconds() <= refusal_seconds_max && !(attempt && attempt->requeues_failed_launch) &&
         std::chrono::abs(*run.start() - controller.in_charge_since) < id_reuse_time;
}

// Slurm dropped it at our own deadline, so it gets another try when the site opens again.
bool missed_opening(const Job& job, const Run& run) {
  const Attempt* attempt = job.find_attempt(run.token());
  return run.state() == SlurmState::deadline && !run.start() && attempt && attempt->has_deadline;
}

// Slurm's record may have been rolled back, or may be another job's end.
bool controller_restarted(const Job& job, const Controller& controller) {
  return job.row().history_lost || std::ranges::any_of(job.attempts(), [&](const Attempt& attempt) {
           return attempt.after_restart || attempt.controller_started != controller.started;
         });
}

// A task that ended in the queue after a requeue has still run.
Status with_start_of(const Run* run, Status status) {
  if (status.started_at || !run || !run->start()) return status;
  status.started_at = run->start();
  status.ended_at = run->until();
  status.allocation = run->allocation();
  status.used = run->used();
  return status;
}

Status ended_status(const Job& job, const Run* run, JobState state, Explanation why) {
  Status status = status_with(state, std::move(why));
  const Attempt* attempt = run ? job.find_attempt(run->token()) : nullptr;
  if (!attempt && !job.attempts().empty()) attempt = &job.attempts().back();
  if (attempt) status.slurm_job_id = attempt->slurm_job();
  return with_start_of(run, std::move(status));
}

Status script_ended(const Job& job, const Run* run, std::int64_t code, std::int64_t signal) {
  Explanation why{code == 0 ? Code::succeeded : Code::exit_code,
                  fmt::format("the script exited with code {}", code)};
  if (signal != 0) why = {Code::signal, fmt::format("the script was killed by signal {}", signal)};
  Status status =
      ended_status(job, run, code == 0 ? JobState::completed : JobState::failed, std::move(why));
  status.exit_code = code;
  return status;
}

Status ended_as_noted(const Job& job, const Run* run, const ExitNote& note) {
  return script_ended(job, run, note.status, note.by_signal ? note.status - signal_base : 0);
}

// Slurm's record has no exit code then, and measures memory too seldom to have seen the peak.
Status out_of_memory(const Job& job, const Run& run, const Claim& claim) {
  const Allocation held = run.allocation().value_or(Allocation{});
  const std::int64_t code = claim.note ? claim.note->status : signal_base + SIGKILL;
  const std::string used =
      claim.peak_memory_mib ? fmt::format(" and used {} MiB", *claim.peak_memory_mib) : "";
  Status status = ended_status(
      job, &run, JobState::failed,
      {Code::out_of_memory,
       fmt::format("it ran out of memory: it had {} MiB{}{}, and its script {}; ask for more with "
                   "--mem",
                   held.memory_mib / std::max<std::int64_t>(held.nodes, 1),
                   held.nodes > 1 ? " on each node" : "", used,
                   code == signal_base + SIGKILL ? "was killed by signal 9"
                                                 : fmt::format("exited with code {}", code))});
  status.exit_code = code;
  status.slurm_says = "OUT_OF_MEMORY";
  if (claim.peak_memory_mib) status.used.peak_memory_mib = claim.peak_memory_mib;
  return status;
}

std::string why_preempted(const Job& job, const Run& run) {
  const bool is_free = !job.request().preemptible || is_short_yield(job, run);
  if (run.yield()) {
    return fmt::format(
        "it made way for a job of the site's own users{}{}",
        is_free ? ", and that run is free" : "",
        job.request().spec.requeue ? "" : "; with --requeue it would have run again");
  }
  return is_free ? "the site preempted it; that run is free"
                 : "it was preempted, as a preemptible job may be";
}

// Then its wrapper cancelled it, or we did and a restored journal does not know. A wrapper waits
// out the limit that it was submitted with, and from then on goes by Slurm, which counts a prolog.
bool outlasted_its_limit(const Job& job, const Run& run) {
  std::int64_t shortest = walltime_seconds(job);
  if (const Attempt* attempt = job.find_attempt(run.token())) {
    for (const std::int64_t minutes : attempt->former_minutes)
      shortest = std::min(shortest, minutes * 60);
  }
  return run.seconds() > walltime_seconds(job) && run.seconds() - run.setup_seconds() > shortest;
}

Status slurms_word(const Job& job, const Task& task, const Run& run) {
  const auto as = [&](JobState state, Explanation why, const char* word = "") {
    Status status = ended_status(job, &run, state, std::move(why));
    status.slurm_says = word;
    return status;
  };
  const auto timed_out = [&] {
    return as(
        JobState::timeout,
        {Code::time_limit,
         fmt::format("it reached its time limit of {}{}",
                     format_duration(Seconds{walltime_seconds(job)}),
                     run.ended_in_hang()
                         ? "; the site's shared file system hung meanwhile, and that time is free"
                         : "")});
  };
  switch (run.state()) {
    case SlurmState::completed:
      return script_ended(job, &run, 0, 0);
    case SlurmState::failed:
      if (shell_status(run) == 0)
        return as(JobState::failed, {Code::launch_failed, "Slurm failed it with no exit code"});
      return script_ended(job, &run, shell_status(run), run.signal());
    case SlurmState::launch_failed:
      return as(
          JobState::failed,
          {Code::launch_failed,
           "Slurm could not launch it; check that its input exists and its logs can be created"});
    case SlurmState::cancelled:
      // Our cancel can land just after a requeue, and then ends the next record.
      if (std::ranges::any_of(task.runs(), [&](const Run& each) {
            return each.eviction() == Eviction::walltime && each.token() == run.token() &&
                   (&each == &run || (!run.start() && each.restart() + 1 == run.restart()));
          }))
        return timed_out();
      if (const Stop* stop = stop_of(job, task)) return as(stop->state, stop->why);
      if (!run.ended_unvouched() && outlasted_its_limit(job, run)) return timed_out();
      return as(JobState::cancelled,
                {Code::cancelled_in_slurm,
                 "it was cancelled in Slurm, by an operator, by its node or by the job itself"});
    case SlurmState::timeout:
      if (run.was_shortened() || run.seconds() + 60 >= walltime_seconds(job)) return timed_out();
      return as(JobState::timeout,
                {Code::time_limit_lowered, "it reached a time limit that was lowered in Slurm"});
    case SlurmState::out_of_memory:
      return out_of_memory(job, run, {});
    case SlurmState::node_failed:
      return as(JobState::failed, {Code::node_failure, "a node failed under it; that run is free"},
                "NODE_FAIL");
    case SlurmState::preempted:
      return as(JobState::failed, {Code::preempted, why_preempted(job, run)}, "PREEMPTED");
    case SlurmState::deadline:
      return as(JobState::cancelled, {Code::slurm_deadline, "Slurm ended it at a deadline"},
                "DEADLINE");
    default:
      return as(JobState::lost,
                {Code::lost_by_slurm, "Slurm requeued it and then lost track of it"});
  }
}

template <class Test>
const Run* last_run(const Task& task, Test test) {
  const auto backwards = std::views::reverse(task.runs());
  const auto found = std::ranges::find_if(backwards, test);
  return found == backwards.end() ? nullptr : &*found;
}

// The record that holds the end of the claim's run, or, if Slurm requeued that, of the task.
const Run* deciding_run(const Task& task, const Claim& claim) {
  const Run* best = nullptr;
  for (const Run& run : task.runs()) {
    const bool own_code = claim.note && claim.note->status == run.exit_code();
    if (run.token() != claim.token || run.restart() < claim.restart || !run.has_ended() ||
        run.state() == SlurmState::requeued || is_evicted(run) || (run.declined() && !own_code)) {
      continue;
    }
    const bool same_run =
        run.restart() == claim.restart && run.start() && run.id() == claim.slurm_job_id;
    if (same_run && run.state() != SlurmState::node_failed &&
        run.state() != SlurmState::preempted) {
      return &run;
    }
    if (same_run || !run.ended_by_itself()) best = &run;
  }
  return best;
}

// The controller timed it out, and may have shown it with no process.
bool may_have_died(const Run& run) {
  return run.ended_unvouched() && run.state() == SlurmState::timeout;
}

Status not_started_again(const Job& job, const Run* run) {
  return ended_status(
      job, run, JobState::failed,
      {Code::start_failed, "Slurm requeued it, and the site could not start it again"});
}

bool was_cut_short(const ExitNote& note, const Run* end) {
  return note.terminated || (end && !end->ended_by_itself() &&
                             is_one_of(note.status, signal_base + SIGTERM, signal_base + SIGKILL));
}

// Of a run that Slurm saw end by itself. Nothing, if that record may be another run's.
std::optional<Status> own_end(const Job& job, const Task& task, const Run& end,
                              const std::optional<ExitNote>& note, bool restarted) {
  if (end.exit_code() == exit_code_withheld && note &&
      (note->status == exit_claim_lost || note->status == exit_claim_unwritable)) {
    return script_ended(job, &end, note->status, 0);
  }
  const bool confirmed =
      note ? note->status == shell_status(end) : end.signal() != 0 || end.ended_in_hang();
  // The wrapper does not end by each signal that can end a script.
  if (confirmed && note && note->by_signal && end.state() == SlurmState::failed)
    return ended_as_noted(job, &end, *note);
  if (confirmed || !restarted) return slurms_word(job, task, end);
  return std::nullopt;
}

Verdict judge_claimed(const Job& job, const Task& task, const Claim& claim, bool restarted) {
  const Run* end = deciding_run(task, claim);
  const Run* seen = last_run(task, [&](const Run& run) {
    return run.token() == claim.token && run.start() && !run.declined();
  });
  const auto& note = claim.note;
  const bool cut_short = note && was_cut_short(*note, end);
  if (end && end->ended_by_itself()) {
    if (auto status = own_end(job, task, *end, note, restarted))
      return {Kind::ended, std::move(*status)};
  } else if (end && end->state() == SlurmState::out_of_memory) {
    return {Kind::ended, out_of_memory(job, *end, claim)};
  } else if (end) {
    const bool overruled =
        note && !cut_short && (restarted || end->state() == SlurmState::node_failed);
    if (!overruled && (note || !may_have_died(*end)))
      return {Kind::ended, with_start_of(seen, slurms_word(job, task, *end))};
  }

  if (note && !cut_short) return {Kind::ended, ended_as_noted(job, seen, *note)};
  if (const Stop* stop = stop_of(job, task); note && stop) {
    return {Kind::ended, ended_status(job, seen, stop->state, stop->why)};
  }
  if (last_run(task, [&](const Run& run) {
        return run.token() == claim.token && run.restart() > claim.restart && run.declined();
      })) {
    return {Kind::ended, not_started_again(job, seen)};
  }
  return {
      note ? Kind::ended : Kind::needs_note,
      ended_status(job, seen, JobState::lost,
                   {Code::lost_by_slurm,
                    "it started, but Slurm lost track of it and it left no result; it will not be "
                    "run again, and is charged only for what Slurm showed"})};
}

// A run that was requeued leaves the last word to what Slurm did with the task next.
Status word_after(const Job& job, const Task& task, const Run& run) {
  if (run.state() != SlurmState::requeued) return slurms_word(job, task, run);
  const Run* next = last_run(task, [&](const Run& each) {
    return each.token() == run.token() && each.restart() > run.restart() && each.has_ended() &&
           each.state() != SlurmState::requeued && !is_evicted(each);
  });
  if (next && next->declined()) return not_started_again(job, &run);
  if (next) return with_start_of(&run, slurms_word(job, task, *next));
  const Stop* stop = stop_of(job, task);
  return stop ? ended_status(job, &run, stop->state, stop->why) : slurms_word(job, task, run);
}

// The fence stands, though the cause for it may be in doubt by now, or lost with the journal.
Status why_fenced(const Job& job, const Task& task) {
  const Run* last = last_run(task, &Run::has_ended);
  if (last && last->state() == SlurmState::cancelled && last->eviction() == Eviction::none)
    return slurms_word(job, task, *last);
  return ended_status(job, nullptr, JobState::cancelled,
                      {Code::stopped_by_site, "the site ended it before it started"});
}

// With the claims gone or altered, their silence proves nothing.
std::optional<Status> judge_tampered(const Job& job, const Task& task) {
  // A wrapper cannot claim in a folder that was purged while it waited, which is worth another try.
  // But a script can exit with that code too.
  const auto may_not_have_run = [&](const Run& run) {
    return run.declined() && run.exit_code() != exit_claim_lost &&
           job.attempts().size() < purged_attempts_max;
  };
  const auto may_have_run = [&](const Run& run) {
    const bool failed_prolog = run.state() == SlurmState::requeued && run.is_excused();
    return run.start() && run.has_ended() && !may_not_have_run(run) && !is_evicted(run) &&
           !failed_prolog && !may_have_died(run);
  };
  // The daemon itself cancels an attempt that it has given up.
  const Run* ran = last_run(task, [&](const Run& run) {
    const Attempt* attempt = job.find_attempt(run.token());
    const bool is_given_up =
        run.state() == SlurmState::cancelled && attempt && attempt->is_superseded();
    return may_have_run(run) && !is_given_up;
  });
  if (!ran) ran = last_run(task, may_have_run);
  if (ran) return word_after(job, task, *ran);
  if (const Run* unknown = last_run(task, [](const Run& run) {
        return run.is_missing() || run.is_ghost() || may_have_died(run);
      })) {
    return ended_status(
        job, unknown, JobState::lost,
        {Code::claims_missing,
         "Slurm lost track of it and its claim files were removed, so it is not known "
         "whether it ran; it will not be run again"});
  }
  return std::nullopt;
}

}  // namespace

std::optional<Status> end_if_unclaimed(const Job& job, const Task& task,
                                       const Controller& controller) {
  const bool restarted = controller_restarted(job, controller);
  if (const Run* ran = last_run(task, [&](const Run& run) {
        if (!is_on(Guard::run_without_claim)) return false;
        if (run.start() && run.ended_by_itself() && !run.declined() && !restarted) return true;
        return run.has_ended() && !is_evicted(run) && !run.is_excused() &&
               run.state() != SlurmState::node_failed &&
               std::min(run.seconds(), run.vouched().seconds) -
                       std::max(run.setup_seconds(), run.unseen_seconds()) >
                   unclaimed_seconds_max;
      })) {
    if (ran->gave_up())
      return ended_status(
          job, ran, JobState::failed,
          {Code::claims_missing,
           "it ended with no claim in the site's workspace, too late to be tried again"});
    return slurms_word(job, task, *ran);
  }
  if (const Stop* stop = stop_of(job, task))
    return ended_status(job, nullptr, stop->state, stop->why);

  if (const Run* cancelled = last_run(task, [&](const Run& run) {
        const Attempt* attempt = job.find_attempt(run.token());
        return is_one_of(run.state(), SlurmState::cancelled, SlurmState::deadline) &&
               !missed_opening(job, run) && run.eviction() == Eviction::none && attempt &&
               !attempt->is_superseded() && (!attempt->is_outdated || run.start()) &&
               !may_be_refused_launch(job, run, controller) && is_on(Guard::operators_cancel);
      })) {
    return slurms_word(job, task, *cancelled);
  }

  if (const Run* gone =
          last_run(task, [](const Run& run) { return run.left_queue() && !run.awaits_record(); })) {
    return ended_status(job, gone, JobState::cancelled,
                        {Code::cancelled_in_slurm,
                         "it left Slurm's queue without starting, as when an operator cancels it"});
  }

  const auto failed_start = [&](const Run& run) {
    if (may_be_refused_launch(job, run, controller)) return true;
    return run.has_ended() && !is_evicted(run) && !missed_opening(job, run) &&
           run.state() != SlurmState::cancelled && run.state() != SlurmState::node_failed &&
           run.state() != SlurmState::preempted;
  };
  const auto failures = std::ranges::count_if(task.runs(), failed_start);
  if (failures < failed_starts_max && std::ssize(job.attempts()) < attempts_max)
    return std::nullopt;
  const Run* last = last_run(task, failed_start);
  if (last && last->state() == SlurmState::launch_failed) return slurms_word(job, task, *last);
  return ended_status(job, nullptr, JobState::failed,
                      {Code::start_failed, fmt::format("the site could not start it in {} attempts",
                                                       job.attempts().size())});
}

Verdict judge(const Job& job, const Task& task, const Finding& finding,
              const Controller& controller) {
  if (finding.claim && !finding.claim->fenced) {
    return judge_claimed(job, task, *finding.claim,
                         controller_restarted(job, controller) && is_on(Guard::note_after_crash));
  }
  if (!finding.intact && is_on(Guard::run_without_claim)) {
    if (auto status = judge_tampered(job, task)) return {Kind::ended, std::move(*status)};
  }
  auto status = end_if_unclaimed(job, task, controller);
  if (finding.claim && !status) status = why_fenced(job, task);
  if (!status) return {Kind::never_started};
  return {finding.claim || finding.fence_asked ? Kind::ended : Kind::needs_fence,
          std::move(*status)};
}

std::optional<Status> judge_without_claims(const Job& job, const Task& task,
                                           const Controller& controller) {
  if (job.attempts().size() != 1 || task.runs().size() != 1 ||
      controller_restarted(job, controller)) {
    return std::nullopt;
  }
  const Run& run = task.runs().front();
  const bool certain =
      (run.ended_by_itself() && !run.declined() && run.exit_code() != exit_code_withheld) ||
      run.state() == SlurmState::timeout || run.state() == SlurmState::out_of_memory ||
      (run.state() == SlurmState::cancelled &&
       (stop_of(job, task) || !may_be_refused_launch(job, run, controller)));
  return certain && run.start() ? std::optional{slurms_word(job, task, run)} : std::nullopt;
}

}  // namespace spillway
