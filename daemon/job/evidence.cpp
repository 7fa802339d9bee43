#include "daemon/job/evidence.hpp"

#include <algorithm>
#include <set>

#include "core/text.hpp"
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
// A node is drained a moment after it has had its job requeued.
constexpr std::int64_t node_checks = 4;
// Between the controller's clock and the workspace's.
constexpr Seconds clock_slack{5};
constexpr Seconds ping_interval{2};
constexpr Seconds estimate_slack{60};

bool is_placeholder(const Run& run) { return !run.start && !has_ended(run.state); }

bool is_held(const SlurmJob& row) { return is_hold(row.reason); }

// Such a run of an old attempt is not worth keeping.
bool is_trivial(const Run& run) { return !run.start || (declined(run) && is_brief(run)); }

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
    found = job.attempts.insert(job.attempts.begin(),
                                {.number = number, .token = row.token, .nice = job.least_nice});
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
  run.slot = run.restart + (sibling == task.runs.end() ? std::max(task.closed_slots, task.next_slot)
                                                       : sibling->slot - sibling->restart);
  if (task.runs.size() >= runs_per_task_max) task.runs.erase(task.runs.begin());
  task.dirty = true;
  stir(task);
  return task.runs.emplace_back(std::move(run));
}

// A run that Slurm requeued from its set-up has only a placeholder until accounting tells of it.
std::optional<Timestamp> last_seen_preparing(const Task& task, const std::string& token,
                                             std::int64_t restart) {
  if (task.setup && task.setup->token == token && task.setup->restart == restart)
    return task.setup->seen_at;
  for (const Run& run : task.runs) {
    if (is_placeholder(run) && run.preparing && run.token == token && run.restart == restart)
      return run.until;
  }
  return std::nullopt;
}

bool expect_run(Task& task, const std::string& token, SlurmJobId id, std::int64_t restart) {
  const auto same = [&](const Run& run) {
    return run.token == token && run.restart == restart && (run.id == id || is_placeholder(run));
  };
  if (std::ranges::any_of(task.runs, same)) return false;
  const auto seen_at = last_seen_preparing(task, token, restart);
  add_run(task, {.token = token,
                 .id = id,
                 .restart = restart,
                 .until = seen_at.value_or(Timestamp{}),
                 .preparing = seen_at.has_value(),
                 .vanished = true});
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
Allocation with_gpu_types(const Job& job, const Run& run, Allocation allocation,
                          const ByGpuType& on_nodes) {
  const bool untyped = allocation.gpus.size() == 1 && allocation.gpus.contains(untyped_gpu);
  if (!untyped && !allocation.gpus.empty()) return allocation;
  const Resources resources = spelled_out(job.request.spec.resources).value();
  const auto& asked = resources.gpus;
  if (!run.stretches.empty() && !run.stretches.back().allocation.gpus.empty()) {
    const Allocation& before = run.stretches.back().allocation;
    if (!untyped || gpu_count(before) == gpu_count(allocation)) allocation.gpus = before.gpus;
    return allocation;
  }
  const bool has_whole_nodes =
      resources.exclusive || (!asked && gpu_count(job.row.need.largest) > 0);
  if (has_whole_nodes && !on_nodes.empty()) {
    allocation.gpus = on_nodes;
    return allocation;
  }
  if (!asked) return allocation;
  std::string type = asked->type;
  if (type.empty() && on_nodes.size() == 1) type = on_nodes.begin()->first;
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

// What a run held before it shrank unseen, for want of accounting: as much on each of the nodes
// that it asked for.
Allocation before_shrinking(const Job& job, Allocation held) {
  const std::int64_t now = std::max<std::int64_t>(held.nodes, 1);
  const std::int64_t before = std::max(job.request.spec.resources.nodes.value_or(now), now);
  for (auto& [type, count] : held.gpus) count = count * before / now;
  return {before, held.cpus * before / now, held.memory_mib * before / now, std::move(held.gpus)};
}

void note_sizes(const Job& job, Task& task, Run& run, const SlurmJob& row) {
  if (!row.start || row.allocation.cpus <= 0) return;
  if (!row.stretches.empty()) {
    const Run unseen;
    run.stretches = row.stretches;
    run.stretches.resize(std::min(run.stretches.size(), stretches_max));
    // The GPUs on the nodes are those of its last size only.
    const ByGpuType one_type =
        job.request.spec.resources.exclusive ? ByGpuType{} : row.gpus_on_nodes;
    for (Stretch& each : run.stretches)
      each.allocation = with_gpu_types(job, unseen, each.allocation, one_type);
    task.dirty = true;
    return;
  }
  Allocation held = with_gpu_types(job, run, row.allocation, row.gpus_on_nodes);
  if (run.stretches.empty()) {
    run.stretches.push_back({0, row.shrunk_at ? before_shrinking(job, held) : held});
    task.dirty = true;
  }
  // A record of the end may show an allocation that is already being given back.
  if (run.stretches.back().allocation != held && (row.shrunk_at || !has_ended(row.state)) &&
      run.stretches.size() < stretches_max) {
    const std::int64_t from =
        std::max(row.shrunk_at.value_or(run.seconds), run.stretches.back().from_second);
    run.stretches.push_back({from, std::move(held)});
    task.dirty = true;
  }
}

// Up to 23.11, a run that ends in its grace time is recorded as any other.
SlurmState state_of(const Run& run, const SlurmJob& row) {
  const bool may_hide_preemption = row.state == SlurmState::completed ||
                                   row.state == SlurmState::failed ||
                                   row.state == SlurmState::requeued;
  return run.grace != Grace::none && may_hide_preemption ? SlurmState::preempted : row.state;
}

void update(const Job& job, Task& task, Run& run, const SlurmJob& row, Timestamp now) {
  note_sizes(job, task, run, row);
  const SlurmState state = state_of(run, row);
  task.dirty |= run.state != state || run.vanished ||
                run.seconds / progress_step_seconds != row.seconds / progress_step_seconds;
  run.state = state;
  run.vanished = run.searched = false;
  run.until = row.end.value_or(now);
  run.seconds = std::max<std::int64_t>(row.seconds, 0);
  run.setup_seconds = std::min(run.setup_seconds, run.seconds);
  run.host = row.host;
  if (!has_ended(state) || run.nodes.empty()) run.nodes = row.nodes;
  run.exit_code = row.exit_code;
  run.signal = row.signal;
}

// Only a run that was seen in its grace time can be known to have had no signal.
void note_grace(Task& task, Run& run, const SlurmJob& row) {
  const bool unseen = has_ended(row.state) && run.grace == Grace::none;
  const Grace grace = row.grace == Grace::none ? Grace::none
                      : unseen                 ? Grace::signalled
                                               : std::max(run.grace, row.grace);
  task.dirty |= std::exchange(run.grace, grace) != grace;
}

// A restarted controller may have brought the run back from the dead, unless it came after that.
bool began_under(const Attempt& attempt, const Run& run, const Controller& controller) {
  // One from before a restored journal has no known controller.
  if (attempt.controller_started == Timestamp{}) return run.start > controller.in_charge_since;
  return attempt.controller_started == controller.started && run.start > controller.started;
}

Run& record_run(const Job& job, Task& task, const SlurmJob& row, const Controller& controller) {
  if (Run* known = find_run(task, row)) return *known;
  const auto seen_at = last_seen_preparing(task, row.token, row.restart);
  expect_earlier_runs(task, row);
  drop_placeholder(task, row);
  Run run{.token = row.token, .id = row.id, .restart = row.restart, .start = row.start};
  run.preparing = row.start && controller.has_prolog;
  // An owner who lowers the time limit can blur what the record tells of the set-up.
  if (row.demand.minutes * 60 == walltime_seconds(job)) run.setup_seconds = row.setup_seconds;
  if (seen_at && row.start) {
    run.setup_seconds = std::max(run.setup_seconds, (*seen_at - *row.start).count());
    run.preparing = true;
  }
  return add_run(task, std::move(run));
}

// A run with no process can only be timed out or cancelled.
bool ended_unvouched(const Run& run, const Controller& controller) {
  return (run.state == SlurmState::timeout || run.state == SlurmState::cancelled) && run.start &&
         run.vouched_under != controller.started;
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
  bool is_sure_of(const Attempt& attempt, const Run& run, const SlurmJob& row, bool is_new) const {
    // A restored journal may have missed a takeover, and a live run can still be asked.
    const bool can_tell = attempt.controller_started != Timestamp{} || has_ended(row.state);
    if (can_tell && began_under(attempt, run, controller_)) return true;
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
      update(job_, task, run, row, controller_.now);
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
        if (!run.nodes.empty() && restarts_[index] > run.restart) run.node_checks = node_checks;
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
        run = &record_run(job, task, *row, controller);
      if (!run) continue;
      if (run->shrunk && !row->stretches.empty()) {
        note_sizes(job, task, *run, *row);
        run->shrunk = false;
      }
      if (!has_ended(run->state)) {
        const Attempt* attempt = find_attempt(job, run->token);
        if (run->vouched_under == Timestamp{} && attempt && began_under(*attempt, *run, controller))
          run->vouched_under = controller.started;
        update(job, task, *run, *row, *row->end);
        run->unvouched_end = ended_unvouched(*run, controller);
        if (run->state == SlurmState::requeued && !run->nodes.empty())
          run->node_checks = node_checks;
      }
      run->cpu_used_seconds = row->cpu_used_seconds;
      run->cpu_looked_up = true;
    }
  }
}

void learn_from_claim(const Job& job, Task& task, const Finding& finding) {
  const Claim* claim = finding.claim && !finding.claim->fenced ? &*finding.claim : nullptr;
  for (Run& run : task.runs) {
    if (!run.start || !has_ended(run.state)) continue;
    const bool is_its_attempts =
        claim && claim->token == run.token && claim->slurm_job_id == run.id;
    const bool holds = is_its_attempts && claim->restart == run.restart;
    const ExitNote* note = holds && claim->note ? &*claim->note : nullptr;
    const bool unlaunched = finding.intact && !(is_its_attempts && claim->restart >= run.restart) &&
                            (declined(run) || (run.preparing && !ended_by_itself(run)));
    if (unlaunched && is_brief(run)) task.dirty |= !std::exchange(run.excused, true);
    // The next attempt must not hide this one's time, or a script could run five times for one.
    if (gave_up(run) && !claim && !is_brief(run))
      task.next_slot = std::max(task.next_slot, run.slot + 1);
    if (!holds) continue;

    // The wrapper was there when Slurm ended the run.
    const Seconds slack = note && note->terminated ? clock_slack : Seconds{0};
    if (claim->alive_at + slack >= run.until) task.dirty |= std::exchange(run.unvouched_end, false);
    // Nothing told the script to stop, so it has finished its work.
    if (run.state == SlurmState::preempted && run.grace == Grace::unsignalled && note &&
        !note->terminated && !job.request.spec.signal) {
      run.state = note->status == 0 ? SlurmState::completed : SlurmState::failed;
      run.exit_code = note->status;  // A record that says PREEMPTED has none.
      run.signal = 0;
      task.dirty = true;
    }
  }
}

void learn_presence(Task& task, Run& run, bool alive, const Controller& controller,
                    Seconds patience) {
  run.node_silent = false;
  if (alive) {
    run.gone_since.reset();
    run.pulse.reset();
    run.pings = 0;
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
