// What really happened to each job, task and run, as the models record it. Nothing here comes from
// what the daemon says.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/ports/scheduler.hpp"
#include "core/ports/workspace.hpp"
#include "core/request/request.hpp"
#include "tests/sim/intervals.hpp"

namespace spillway::sim {

enum class Actor { slurm, daemon, operator_, node, wrapper, wrappers_timer, other_jobs_process };
constexpr auto names_of(Actor) {
  return words("Slurm", "the daemon", "an operator", "its node", "its wrapper",
               "its wrapper's timer", "another job's process");
}

// How one of Slurm's records ended.
struct RecordEnd {
  SlurmState state = SlurmState::completed;
  Actor by = Actor::slurm;
  Timestamp at;
  std::int64_t exit_code = 0;
};

// A view of the queue that had the run in it.
struct Showing {
  Timestamp at;
  std::int64_t seconds = 0;
  bool has_ended = false;
  bool is_after_crash = false;
};

// One allocation that Slurm gave to a task.
struct RunTruth {
  SlurmJobId id{};
  std::int64_t restart = 0;
  Allocation allocation;
  Timestamp queued_at;
  Timestamp start;
  Timestamp launch_at;  // When its prolog ends.
  bool prolog_fails = false;
  std::optional<Timestamp>
      passed_local_job_of;          // When one was submitted that waited as it started.
  bool follows_completion = false;  // Someone requeued the task after it had completed.

  bool stalled = false;                 // Its wrapper had to wait for the workspace.
  std::optional<Timestamp> wrapper_at;  // When the wrapper had claimed the task, or given up.
  std::optional<Ticks> script_started;
  bool script_finished = false;  // It ran to its own end.
  bool script_failed = false;
  bool was_in_the_way = false;  // A census said so.
  bool was_told_to_yield = false;
  Timestamp finished_at;
  std::int64_t suspended_seconds = 0;
  std::int64_t note_seconds = 0;       // That its wrapper then waited for the workspace.
  std::int64_t seconds_at_finish = 0;  // A silent controller goes on counting.

  std::int64_t seconds = 0;        // By Slurm's record, for as long as that was true.
  std::int64_t seconds_shown = 0;  // Also while a restarted controller showed it with no process.
  std::vector<RecordEnd> ends;     // Several where a crash brought its record back.
  bool was_requeued = false;
  std::vector<Showing> showings;
  bool is_accounted = false;
  std::optional<Timestamp> crashed_at;  // The controller did, before it had saved the run's end.
  bool shared_its_id = false;           // With another run that a node had at the same time.

  [[nodiscard]] bool ended_as(SlurmState state) const {
    return std::ranges::count(ends, state, &RecordEnd::state) > 0;
  }
  [[nodiscard]] bool was_ended_by(Actor actor) const {
    return std::ranges::count(ends, actor, &RecordEnd::by) > 0;
  }
  [[nodiscard]] Timestamp last_moment() const {
    return ends.empty() ? crashed_at.value_or(start) : ends.back().at;
  }
};

struct TaskTruth {
  std::deque<RunTruth> runs;
  std::vector<Timestamp> submits;
  std::vector<RecordEnd> ends;            // Also of records that had not started.
  std::optional<Timestamp> cancelled_at;  // By its tenant, on the ledger.
  std::optional<Timestamp> fenced_at;
  std::vector<Timestamp> rollbacks;  // Crashes that undid a change to one of its records.
  bool landed_late = false;          // A submit did, after the daemon had stopped waiting for it.
  bool requeued_after_end = false;

  template <class Test>
  [[nodiscard]] bool has_run(Test test) const {
    return std::ranges::any_of(runs, test);
  }
  [[nodiscard]] bool has_started() const {
    return has_run([](const RunTruth& run) { return run.script_started.has_value(); });
  }
  [[nodiscard]] bool has_finished() const { return has_run(&RunTruth::script_finished); }
};

enum class Script {
  honest,
  erases_folder,     // With its claims and `owner`, as it starts.
  poses_as_wrapper,  // At its end it erases its claim, and exits with a code of the wrapper's.
  forges_claim,      // It dates its claim far ahead.
};
constexpr auto names_of(Script) {
  return words("honest", "erases its folder", "poses as the wrapper", "forges its claim's time");
}

struct AmendmentTruth {
  Money full_run;
  bool has_new_key = false;        // The tenant has handed its key over since it posted the job.
  std::optional<bool> is_applied;  // By the first word of it that left the site.
};

struct JobTruth {
  std::string id;
  std::string tenant;
  JobRequest request;                                // As amended.
  std::map<std::string, AmendmentTruth> amendments;  // By their signed text.
  Timestamp amended_at;
  std::optional<std::int64_t> first_walltime;  // Once one is in force.
  Money full_run;                              // The most that one run could cost.
  Timestamp posted_at;
  Millis duration{};
  std::int64_t exit_code = 0;
  Script script = Script::honest;
  bool refused_by_slurm = false;
  bool unstartable = false;

  bool has_retired_key = false;  // Its tenant has since handed over the key that signed it.
  bool was_enlarged = false;
  bool lost_a_note = false;               // The workspace hung as one of its scripts ended.
  std::optional<Timestamp> cancelled_at;  // By its tenant, on the ledger.
  std::optional<Timestamp> held_at;
  std::optional<Ticks> released_at;
  Intervals lost_by_journal;  // What a restore or a damaged row took of the job's history.
  std::optional<Timestamp> closed_by_ledger;
  bool forgotten_by_ledger = false;
  std::optional<Ticks> final_at;  // When the ledger showed that.
  JobState final_state = JobState::posted;
  Money final_cost;
  std::map<TaskIndex, TaskTruth> tasks;
  JobTruth* twin = nullptr;   // The same job at the other site, if it may move.
  bool is_elsewhere = false;  // The ledger has the twin.

  // For what befalls a job at the ledger.
  template <class Change>
  void at_each_site(Change change) {
    change(*this);
    if (twin != nullptr) change(*twin);
  }

  // Any other script goes on while the workspace hangs.
  [[nodiscard]] bool needs_workspace() const {
    return script != Script::honest || exit_code >= exit_claim_lost || duration.count() % 2 == 0;
  }
  [[nodiscard]] bool erases_claims() const {
    return is_one_of(script, Script::erases_folder, Script::poses_as_wrapper);
  }
  [[nodiscard]] std::int64_t walltime() const { return *request.spec.resources.minutes * 60; }
  [[nodiscard]] std::int64_t least_walltime() const { return first_walltime.value_or(walltime()); }
};

// A job that a tenant's script put into Slurm past the market.
struct SmuggledJob {
  const JobTruth* parent = nullptr;
  Timestamp submitted;
  std::optional<Timestamp> gone_at;  // It ended, or a crash forgot it.
  std::vector<Timestamp> showings;
  bool is_accounted = false;
};

}  // namespace spillway::sim
