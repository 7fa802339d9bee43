// The controller's own work: it starts, ends, requeues, accounts for and purges jobs.
#include <fmt/core.h>

#include "tests/sim/slurm/model.hpp"

namespace spillway::sim {

constexpr Seconds save_interval{5};

void SlurmModel::tick() {
  world_.after(tick_length, [this] { tick(); });
  for (Process& process : processes_) run(process);
  if (world_.controller_down || world_.controller_frozen) return;
  if (needs_boot_) come_back();
  take_ends();
  run_timers();
  schedule();
  account_and_purge();
  if (world_.ticks() - saved_at_ >= save_interval) {
    saved_ = state_;
    saved_at_ = world_.ticks();
  }
}

void SlurmModel::take_ends() {
  std::vector<Process> ended;
  std::erase_if(processes_, [&](const Process& process) {
    if (process.exit_code) ended.push_back(process);
    return process.exit_code.has_value();
  });
  for (const Process& process : ended) {
    const auto found = state_.records.find(process.self.slurm_job_id);
    if (found == state_.records.end() || has_ended(found->second.row.state)) continue;
    Record& record = found->second;
    const bool is_own = record.row.start && process.run == record.run;
    if (is_own && process.killed_at && record.job->request.spec.requeue) {
      requeue(record, SlurmState::requeued, Actor::wrapper);
      continue;
    }
    end(record, process.exit_code == 0 ? SlurmState::completed : SlurmState::failed,
        is_own ? Actor::wrapper : Actor::other_jobs_process, *process.exit_code);
  }
}

void SlurmModel::account_and_purge() {
  for (; !world_.accounting_down && !unaccounted_.empty() && world_.chance(80);
       unaccounted_.pop_front()) {
    const Record& record = unaccounted_.front();
    accounted_[{record.row.id, record.row.submitted, record.row.restart}] = shown(record);
    if (record.run) record.run->is_accounted = true;
    if (record.smuggled) record.smuggled->is_accounted = true;
  }
  std::erase_if(state_.records, [&](const auto& entry) {
    return entry.second.row.end && world_.now() - *entry.second.row.end > setup_.min_job_age;
  });
}

std::int64_t SlurmModel::seconds_of(const Record& record) const {
  if (!record.row.start) return 0;
  const Timestamp until = record.suspended_at.value_or(record.row.end.value_or(world_.now()));
  return (until - *record.row.start).count() - record.suspended_seconds;
}

bool SlurmModel::is_past_limit(const Record& record, Seconds by) const {
  if (setup_.prolog == Prolog::controllers) by += record.launch_at - *record.row.start;
  return Seconds{seconds_of(record) - record.row.demand.minutes * 60} > by;
}

bool SlurmModel::is_throttled(const SlurmJob& task) const {
  return task.demand.throttle > 0 &&
         task.demand.throttle <= std::ranges::count_if(state_.records, [&](const auto& entry) {
           const SlurmJob& row = entry.second.row;
           return row.job == task.job && row.start && !has_ended(row.state);
         });
}

void SlurmModel::schedule() {
  std::int64_t running = 0;
  for (auto& [id, record] : state_.records) {
    if (record.row.state != SlurmState::running) continue;
    ++running;
    note_seconds(record);
    if (record.prolog_fails && world_.now() >= record.launch_at) {
      fail_launch(record);
    } else if (is_past_limit(record, setup_.over_time) && world_.chance(10)) {
      end(record, SlurmState::timeout, Actor::slurm);  // It looks at limits only now and then.
    }
  }
  for (auto& [id, record] : state_.records) {
    if (record.row.state == SlurmState::pending && !record.row.unstartable &&
        record.row.reason.empty() && !record.row.is_barred && running < setup_.running_max &&
        world_.ticks() >= record.eligible_at && !is_throttled(record.row) && world_.chance(60)) {
      ++running;
      start(record);
    }
  }
}

void SlurmModel::start(Record& record) {
  SlurmJob& row = record.row;
  row.state = SlurmState::running;
  row.start = record.launch_at = world_.now();
  row.nodes = world_.timeline.token();
  row.allocation = {
      .nodes = 1, .cpus = (row.demand.cpus + 1) / 2 * 2, .memory_mib = row.demand.memory_mib};
  if (row.demand.gpus > 0) {
    const bool is_unpriced = record.may_get_unpriced_gpu &&
                             world_.ticks() >= setup_.unpriced_gpus_from && world_.chance(50);
    if (is_unpriced) world_.note("runs on a GPU without a price", describe(record));
    row.allocation.gpus = {{is_unpriced ? unpriced_gpu : priced_gpu, 1}};
  }
  const bool is_unlaunchable = world_.chance(1);
  const bool is_refused = came_back_at_ &&
                          world_.ticks() - *came_back_at_ < std::chrono::minutes{2} &&
                          world_.chance(5);
  if (record.job) {
    world_.findings.require(Promise::signed_work, record.job->id, row.demand.nice == nice_sold,
                            "started without its class's nice value",
                            {{KnownLimit::requeued_after_end, record.follows_completion}});
    if (setup_.prolog != Prolog::none && !is_unlaunchable && !is_refused) {
      record.launch_at += Seconds{world_.chance(50) ? world_.pick(0, 3) : world_.pick(4, 30)};
      record.prolog_fails = world_.chance(10) && row.restart < 3;
    }
    record.run =
        &record.task().runs.emplace_back(RunTruth{.id = row.id,
                                                  .restart = row.restart,
                                                  .allocation = row.allocation,
                                                  .queued_at = row.submitted,
                                                  .start = world_.now(),
                                                  .launch_at = record.launch_at,
                                                  .prolog_fails = record.prolog_fails,
                                                  .passed_local_job_of = local_waits_since(),
                                                  .follows_completion = record.follows_completion});
  }
  note_shared_id(record);
  if (is_unlaunchable) return end(record, SlurmState::launch_failed, Actor::node);
  if (is_refused) return fail_launch(record);
  if (record.prolog_fails) return;
  processes_.push_back({.self = {.task = row.tasks.front(),
                                 .token = row.token,
                                 .slurm_job_id = row.id,
                                 .restart = row.restart},
                        .job = record.job,
                        .run = record.run,
                        .folder = record.folder,
                        .left = record.duration,
                        .launch_at = record.launch_at,
                        .walltime = record.submitted_walltime});
}

// Slurm requeues such a job if it may, and holds it unless it was the controller's prolog.
void SlurmModel::fail_launch(Record& record) {
  world_.note(record.prolog_fails ? "failed prologs" : "launches that a node refused",
              describe(record));
  if (!record.requeues_failed_launch) return end(record, SlurmState::cancelled, Actor::node);
  const bool holds = !record.prolog_fails || setup_.prolog != Prolog::controllers;
  if (record.prolog_fails && holds) failed_nodes_[record.row.nodes] = world_.now();
  requeue(record, SlurmState::requeued, Actor::node);
  if (holds) record.row.reason = "launch failed requeued held";
}

void SlurmModel::note_seconds(const Record& record) const {
  if (!record.run) return;
  RunTruth& run = *record.run;
  run.seconds_shown = std::max(run.seconds_shown, seconds_of(record));
  if (!record.lacks_process) run.seconds = std::max(run.seconds, seconds_of(record));
}

void SlurmModel::end(Record& record, SlurmState state, Actor by, std::int64_t exit_code) {
  record.row.state = state;
  record.row.end = world_.now();
  record.row.exit_code = exit_code;
  record.row.unstartable = false;
  world_.note("ends", fmt::format("{} {} {}, by {}", describe(record), name_of(state), exit_code,
                                  name_of(by)));
  note_seconds(record);
  const RecordEnd how{state, by, world_.now(), exit_code};
  if (record.run) record.run->ends.push_back(how);
  if (record.job) record.task().ends.push_back(how);
  if (record.smuggled && !record.smuggled->gone_at) record.smuggled->gone_at = world_.now();
  if (state == SlurmState::node_failed) failed_nodes_[record.row.nodes] = world_.now();
  if (setup_.has_accounting) unaccounted_.push_back(record);
  signal_processes(record.row.id, state != SlurmState::node_failed);
}

void SlurmModel::requeue(Record& record, SlurmState recorded_as, Actor by) {
  const bool had_ended = has_ended(record.row.state);
  if (!had_ended) end(record, recorded_as, by);
  world_.note("requeues", describe(record));
  if (record.run) record.run->was_requeued = true;
  SlurmJob& row = record.row;
  row = {.token = row.token,
         .user = row.user,
         .job = row.job,
         .id = row.id,
         .tasks = row.tasks,
         .restart = row.restart + 1,
         .demand = row.demand,
         .submitted = world_.now(),
         .marked = row.marked};
  record.follows_completion |= had_ended;
  record.eligible_at = world_.ticks() + world_.seconds(1, 20);
  record.run = nullptr;
  record.launch_at = {};
  record.prolog_fails = record.lacks_process = false;
  record.suspended_seconds = 0;
  record.suspended_at.reset();
}

}  // namespace spillway::sim
