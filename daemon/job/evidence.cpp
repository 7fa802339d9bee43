#include "daemon/job/evidence.hpp"

#include <algorithm>
#include <set>

#include "daemon/job/changes.hpp"

namespace spillway {
namespace {

constexpr std::size_t attempts_adopted_max = 2000;
constexpr std::size_t runs_per_task_max = 2000;
constexpr std::size_t stretches_max = 64;
// A node can stay "completing" for good.
constexpr Seconds completing_patience{60};
// A run's progress is journaled this often, as the least that a crash can leave of it.
constexpr std::int64_t progress_step_seconds = 30;
// What a wrapper needs to give up. Such a run of an old attempt is not worth keeping.
constexpr std::int64_t trivial_seconds = 5;
constexpr Seconds estimate_slack{60};

bool is_placeholder(const Run& run) { return !run.start && !has_ended(run.state); }

bool is_held(const SlurmJob& row) { return is_hold(row.reason); }

bool is_trivial(const Run& run) {
  return !run.start || (declined(run) && run.seconds <= trivial_seconds);
}

// Whatever was concluded from the claims predates this.
void stir(Task& task) {
  task.finding.reset();
  task.inspecting = false;
  task.needs_attempt = false;
  task.noteless_since.reset();
}

// A token that the journal lacks is from before the backup that it was restored from.
Attempt* attempt_for(Job& job, const SlurmJob& row) {
  auto found = std::ranges::find(job.attempts, row.token, &Attempt::token);
  if (found == job.attempts.end()) {
    const std::int64_t number = parse_token(row.token)->number;
    // Slurm keeps a failed record of some submits that it refused.
    if (job.attempts.size() >= attempts_adopted_max ||
        (has_ended(row.state) && !row.start && row.state != SlurmState::cancelled)) {
      return nullptr;
    }
    job.attempts_made = std::max(job.attempts_made, number);
    found = job.attempts.insert(job.attempts.begin(), {.number = number, .token = row.token});
  }
  if (found->job != row.job) {
    found->job = row.job;
    job.dirty = true;
  }
  return &*found;
}

Run& add_run(Task& task, Run run) {
  // A later attempt must not land in a slot that is already closed, or it would run for free.
  const auto sibling = std::ranges::find(task.runs, run.token, &Run::token);
  run.slot = run.restart +
             (sibling == task.runs.end() ? task.closed_slots : sibling->slot - sibling->restart);
  if (task.runs.size() >= runs_per_task_max) task.runs.erase(task.runs.begin());
  task.dirty = true;
  stir(task);
  return task.runs.emplace_back(std::move(run));
}

bool expect_run(Task& task, const std::string& token, SlurmJobId id, std::int64_t restart) {
  const auto same = [&](const Run& run) {
    return run.token == token && run.restart == restart && (run.id == id || is_placeholder(run));
  };
  if (std::ranges::any_of(task.runs, same)) return false;
  add_run(task, {.token = token, .id = id, .restart = restart, .vanished = true});
  return true;
}

// Runs can come and go between two views. Only accounting can tell of them.
void expect_earlier_runs(Task& task, const SlurmJob& row) {
  constexpr std::int64_t looked_back_max = 100;
  for (auto restart = std::max<std::int64_t>(row.restart - looked_back_max, 0);
       restart < row.restart; ++restart) {
    expect_run(task, row.token, row.id, restart);
  }
}

void drop_placeholder(Task& task, const SlurmJob& row) {
  task.dirty |= std::erase_if(task.runs, [&](const Run& run) {
                  return is_placeholder(run) && run.token == row.token &&
                         run.restart == row.restart &&
                         (row.state != SlurmState::pending || run.id == SlurmJobId{});
                }) > 0;
}

Run* find_run(Task& task, const SlurmJob& row) {
  // The restart count of a started run is left out: accounting only estimates it.
  const auto found = std::ranges::find_if(task.runs, [&](const Run& run) {
    return run.token == row.token && run.start == row.start && !is_placeholder(run) &&
           (row.start ? run.id == row.id : run.restart == row.restart);
  });
  return found == task.runs.end() ? nullptr : &*found;
}

// Slurm names a GPU's type only in some of its records, and in accounting often not the GPU at all.
Allocation with_gpu_types(const Job& job, const Run& run, Allocation allocation) {
  const bool untyped = allocation.gpus.size() == 1 && allocation.gpus.contains(untyped_gpu);
  if (!untyped && !allocation.gpus.empty()) return allocation;
  const Resources resources = spelled_out(job.request.spec.resources).value();
  const auto& asked = resources.gpus;
  if (!run.stretches.empty() && !run.stretches.back().allocation.gpus.empty()) {
    const Allocation& before = run.stretches.back().allocation;
    if (!untyped || gpu_count(before) == gpu_count(allocation)) allocation.gpus = before.gpus;
    return allocation;
  }
  if (!asked) return allocation;
  std::string type = asked->type;
  const auto& prices = job.request.prices.gpu_hour;
  if (type.empty() && (prices.empty() || prices.contains(untyped_gpu))) type = untyped_gpu;
  if (type.empty()) {
    type =
        std::ranges::min_element(prices, {}, [](const auto& each) { return each.second; })->first;
  }
  std::int64_t least = asked->count;
  if (asked->per == Per::node) least *= allocation.nodes;
  if (asked->per == Per::task) least *= resources.tasks.value_or(allocation.nodes);
  allocation.gpus = {{type, untyped ? gpu_count(allocation) : least}};
  return allocation;
}

void update(const Job& job, Task& task, Run& run, const SlurmJob& row, Timestamp now) {
  if (row.start && row.allocation.cpus > 0) {
    Allocation held = with_gpu_types(job, run, row.allocation);
    // A record of the end may show an allocation that is already being given back.
    const bool resized = !run.stretches.empty() && run.stretches.back().allocation != held &&
                         !has_ended(row.state) && run.stretches.size() < stretches_max;
    if (run.stretches.empty() || resized) {
      run.stretches.push_back({resized ? run.seconds : 0, std::move(held)});
      task.dirty = true;
    }
  }
  task.dirty |= run.state != row.state || run.vanished ||
                run.seconds / progress_step_seconds != row.seconds / progress_step_seconds;
  run.state = row.state;
  run.vanished = run.searched = false;
  run.until = row.end.value_or(now);
  run.seconds = std::max<std::int64_t>(row.seconds, 0);
  run.host = row.host;
  run.exit_code = row.exit_code;
  run.signal = row.signal;
}

Run& record_run(Task& task, const SlurmJob& row) {
  if (Run* known = find_run(task, row)) return *known;
  expect_earlier_runs(task, row);
  drop_placeholder(task, row);
  return add_run(task,
                 {.token = row.token, .id = row.id, .restart = row.restart, .start = row.start});
}

// A run with no process can only be timed out or cancelled.
bool ended_unvouched(const Run& run, const Controller& controller) {
  return (run.state == SlurmState::timeout || run.state == SlurmState::cancelled) && run.start &&
         *run.start <= controller.started && run.vouched_under != controller.started &&
         (run.doubted || controller.started <= run.until);
}

// One view of one job.
class Observation {
 public:
  Observation(Job& job, const Controller& controller) : job_(job), controller_(controller) {}

  std::vector<Intervention> take(Rows rows) {
    job_.queue_reason.clear();
    job_.shown_width.reset();
    for (const Attempt& attempt : job_.attempts) {
      if (attempt.seen_under == controller_.started) remembered_.insert(attempt.token);
    }
    for (auto& [index, task] : job_.tasks) {
      if (std::exchange(task.queued, false)) were_queued_.insert(index);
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
    for (const TaskIndex index : row.tasks) {
      const auto found = job_.tasks.find(index);
      Task* task = found == job_.tasks.end() ? nullptr : &found->second;
      const bool wanted =
          task && !task->outcome && take(*attempt, row, index, *task) && !task->stop;
      if (!wanted && !has_ended(row.state)) unwanted.tasks.push_back(index);
      if (wanted && is_misheld(row, *task)) misheld.tasks.push_back(index);
    }
    order(std::move(unwanted));
    order(std::move(misheld));
  }

  // An operator's hold is not ours to lift, nor is one that came with a requeue.
  bool is_misheld(const SlurmJob& row, Task& task) const {
    const bool held = is_held(row);
    if (!job_.uses_holds || row.state != SlurmState::pending ||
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

  // Returns whether the record should live on.
  bool take(const Attempt& attempt, const SlurmJob& row, TaskIndex index, Task& task) {
    if (row.state == SlurmState::pending) {
      if (attempt.superseded && row.restart == 0) return false;
      drop_placeholder(task, row);
      expect_earlier_runs(task, row);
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
    // It may be one that we dropped as trivial, and that a crashed controller then brought back.
    const bool dropped = attempt.superseded && !find_run(task, row);
    Run& run = record_run(task, row);
    run.doubted |= dropped;
    shown_.emplace(index, row.token, row.id, row.start);
    // A killed controller comes back with runs that it had already seen end.
    if (has_ended(run.state) && !has_ended(row.state) && run.until <= controller_.started) {
      return false;
    }
    if (!has_ended(run.state) || !has_ended(row.state)) {
      update(job_, task, run, row, controller_.now);
      run.unvouched_end = ended_unvouched(run, controller_);
      stir(task);
    }
    run.completing = row.completing && controller_.now - run.until < completing_patience;
    if (has_ended(run.state)) return true;

    const bool suspect = is_suspect(run, controller_);
    task.dirty |= std::exchange(run.doubted, suspect) != suspect;
    if (!suspect) {
      run.vouched_seconds = run.seconds;
      run.vouched_until = run.until;
    }
    const bool limit_raised =
        row.demand.minutes * 60 > walltime_seconds(job_) || row.demand.minutes == 0;
    if (limit_raised && run.vouched_seconds > walltime_seconds(job_) &&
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
      }
    }
    for (const Attempt& attempt : job_.attempts) {
      if (attempt.job && !attempt.superseded && !task.queued &&
          std::ranges::count(task.runs, attempt.token, &Run::token) == 0) {
        expect_run(task, attempt.token, {}, 0);
        // Slurm keeps no record of a pending task that was cancelled by its index. Without
        // accounting, one that we have not just seen may as well have been purged.
        task.runs.back().left_queue = job_.request.spec.array &&
                                      remembered_.contains(attempt.token) &&
                                      (controller_.has_accounting || were_queued_.contains(index));
      }
    }
    if (controller_.has_accounting) return;
    for (Run& run : task.runs) run.searched = run.vanished;
  }

  Job& job_;
  const Controller& controller_;
  std::set<std::tuple<TaskIndex, std::string, SlurmJobId, std::optional<Timestamp>>> shown_;
  std::set<std::pair<std::string, SlurmJobId>> live_jobs_;
  std::set<std::string> remembered_;  // Attempts that this very controller has shown before.
  std::set<TaskIndex> were_queued_;
  std::optional<Timestamp> estimate_;
  std::vector<Intervention> interventions_;
};

}  // namespace

std::vector<Intervention> observe(Job& job, Rows rows, const Controller& controller) {
  return Observation{job, controller}.take(rows);
}

void learn_from_accounting(Job& job, Rows rows, const Controller& controller) {
  std::set<TaskIndex> searching;
  for (const auto& [index, task] : job.tasks) {
    if (!task.outcome && std::ranges::any_of(task.runs, awaits_record)) searching.insert(index);
  }
  for (const SlurmJob* row : rows) {
    if (!row->end || !has_ended(row->state)) continue;
    for (const TaskIndex index : row->tasks) {
      const auto found = job.tasks.find(index);
      if (found == job.tasks.end()) continue;
      Task& task = found->second;
      Run* run = find_run(task, *row);
      if (run && is_live(*run)) continue;
      if (!run && searching.contains(index) && attempt_for(job, *row))
        run = &record_run(task, *row);
      if (!run) continue;
      if (!has_ended(run->state)) {
        update(job, task, *run, *row, *row->end);
        run->unvouched_end = ended_unvouched(*run, controller);
      }
      run->cpu_used_seconds = row->cpu_used_seconds;
      run->cpu_looked_up = true;
    }
  }
}

void doubt_live_runs(Job& job) {
  for (auto& [index, task] : job.tasks) {
    for (Run& run : task.runs) {
      if (is_live(run)) task.dirty |= !std::exchange(run.doubted, true);
    }
  }
}

void learn_presence(Task& task, Run& run, bool alive, const Controller& controller,
                    Seconds patience) {
  run.node_silent = false;
  if (alive) {
    run.gone_since.reset();
    run.doubted = false;
    run.vouched_under = controller.started;
  } else if (!run.gone_since) {
    run.gone_since = controller.now;
  } else if (controller.now - *run.gone_since >= patience) {
    run.eviction = Eviction::process_gone;
  }
  task.dirty = true;
}

bool expect_claimed_run(Task& task, const Claim& claim) {
  return expect_run(task, claim.token, claim.slurm_job_id, claim.restart);
}

void supersede_older_attempts(Job& job) {
  if (job.attempts.size() < 2) return;
  for (Attempt& attempt : job.attempts) attempt.superseded = &attempt != &job.attempts.back();
  job.dirty = true;
  for (auto& [index, task] : job.tasks) {
    if (task.outcome) continue;
    task.dirty |= std::erase_if(task.runs, [](const Run& run) {
                    return is_trivial(run) && run.state != SlurmState::launch_failed;
                  }) > 0;
  }
}

}  // namespace spillway
