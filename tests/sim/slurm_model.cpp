#include "tests/sim/slurm_model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/job/token.hpp"

namespace spillway::sim {
namespace {

constexpr Millis tick_length{500};
constexpr Seconds save_interval{5};
constexpr std::int64_t killed_by_term = 143;

std::string describe(const SlurmJob& row) {
  const auto token = parse_token(row.token);
  return fmt::format("Slurm job {} ({:.8} attempt {} task {} restart {})",
                     std::to_underlying(row.id), token ? token->digest : "local",
                     token ? token->number : 0, row.tasks.front(), row.restart);
}

}  // namespace

SlurmModel::SlurmModel(World& world, Folders& folders)
    : down(world),
      frozen(world),
      queue_full(world),
      accounting_down(world),
      has_accounting(world.chance(70)),
      nodes_answer(world.chance(80)),
      prolog(world.chance(70) ? Prolog::none : static_cast<Prolog>(world.pick(1, 3))),
      world_(world),
      folders_(folders),
      min_job_age_(world.chance(50) ? 300 : world.pick(5, 30)),
      running_max_(static_cast<std::size_t>(world.pick(2, 8))),
      took_(world.millis(5, 100)),
      over_time_(world.chance(20) ? 1800 : 0),
      started_(world.now() - std::chrono::hours{1}) {
  tick();
}

JobTruth* SlurmModel::job_of(const std::string& token) const {
  const auto parts = parse_token(token);
  const auto found = parts ? world_.jobs.find(parts->digest) : world_.jobs.end();
  return found == world_.jobs.end() ? nullptr : &found->second;
}

TaskTruth& SlurmModel::task_of(const Record& record) {
  JobTruth* job = job_of(record.row.token);
  return job ? job->tasks[record.row.tasks.front()] : nobodys_task_;
}

SubmitAnswer SlurmModel::submit(const Submission& submission) {
  const JobTruth* job = job_of(submission.token);
  if (submission.user != "local") {
    world_.require(job && submission.user == "user-" + job->tenant && job->tenant != "stranger",
                   "a job that no accepted tenant signed, or one as the wrong user, was submitted");
  }
  world_.require(submission.nice >= 0, "a tenant's own submit had a nice value below 0");
  if (queue_full) return {.answer = Answer::later, .message = "the queue is full"};
  if (job && job->refused_by_slurm) return {.answer = Answer::refused, .message = "bad account"};

  const auto array_id = SlurmJobId{state_.next_id};
  const Resources& asked = submission.spec.resources;
  const std::int64_t cpus = asked.cpus_per_task.value_or(1);
  for (const TaskIndex task : tasks_of(submission.spec)) {
    Record record{
        .row = {.token = submission.token,
                .user = submission.user,
                .job = array_id,
                .id = SlurmJobId{state_.next_id++},
                .tasks = {task},
                .reason = submission.held ? std::string{held_by_user} : "",
                .unstartable = job && job->unstartable,
                .demand = {"batch", *asked.minutes, 1, cpus, 100, 0,
                           submission.spec.array.value_or(Array{}).throttle},
                .submitted = world_.now()},
        .folder = submission.launch.work_dir,
        .submitted = world_.now(),
        .requeues_failed_launch = submission.requeue_until_launch || submission.spec.requeue};
    world_.note("submits", describe(record.row));
    ++task_of(record).submits;
    first_use_of_id_.try_emplace(record.row.id, record.row);
    state_.records.emplace(record.row.id, std::move(record));
  }
  return {.job = array_id};
}

void SlurmModel::submit_local_job() {
  if (is_up() && !frozen) submit({.user = "local", .spec = {.resources = {.minutes = 1}}});
}

SlurmJob SlurmModel::shown(const Record& record) const {
  SlurmJob row = record.row;
  if (row.start) {
    const Timestamp until = record.suspended_at.value_or(row.end.value_or(world_.now()));
    row.seconds = (until - *row.start).count() - record.suspended_seconds;
  }
  return row;
}

QueueView SlurmModel::view(const QueueQuery& query) {
  QueueView view{.now = world_.now(),
                 .controller_started = started_,
                 .has_accounting = has_accounting,
                 .has_prolog = prolog != Prolog::none,
                 .took = took_,
                 .separates_users = true};
  for (const std::string& node : query.nodes) {
    if (failed_nodes_.contains(node)) view.failed_nodes[node] = failed_nodes_.at(node);
  }
  for (const auto& [id, record] : state_.records) {
    note_billable(record);
    SlurmJob row = shown(record);
    if (world_.mutant == Mutant::no_token_check) {
      const SlurmJob& first = first_use_of_id_.at(id);
      std::tie(row.token, row.user, row.tasks) = std::tie(first.token, first.user, first.tasks);
    }
    if (row.token.empty()) continue;
    if (row.state == SlurmState::running && prolog != Prolog::nodes_hidden) {
      row.preparing = world_.now() < record.launch_at;
      if (prolog == Prolog::controllers && row.preparing) {
        row.state = SlurmState::pending;
        row.start.reset();
      } else if (prolog == Prolog::controllers && record.suspended_seconds == 0) {
        row.setup_seconds = (record.launch_at - *row.start).count();
      }
    }
    // An array's tasks that have never started share one record.
    SlurmJob* last = view.jobs.empty() ? nullptr : &view.jobs.back();
    if (last && last->token == row.token && !last->start && !row.start && !last->preparing &&
        !row.preparing && last->state == row.state && last->restart + row.restart == 0 &&
        last->demand == row.demand && last->reason == row.reason) {
      last->tasks.push_back(row.tasks.front());
    } else {
      view.jobs.push_back(std::move(row));
    }
  }
  return view;
}

void SlurmModel::intervene(const Intervention& wanted) {
  if (wanted.act == Act::throttle) world_.note("throttles changed", wanted.token);
  for (auto& [id, record] : state_.records) {
    const SlurmJob& row = record.row;
    const bool is_ours = row.token == wanted.token && row.user == wanted.user;
    if (wanted.act == Act::throttle) {
      if (is_ours && row.job == wanted.job) record.row.demand.throttle = wanted.throttle;
      continue;
    }
    const bool is_configuring = prolog == Prolog::controllers && world_.now() < record.launch_at;
    if (row.job != wanted.job || has_ended(row.state) ||
        (!is_ours && world_.mutant != Mutant::no_token_check) ||
        (wanted.only_pending && row.state != SlurmState::pending && !is_configuring) ||
        (!wanted.tasks.empty() && std::ranges::count(wanted.tasks, row.tasks.front()) == 0)) {
      continue;
    }
    world_.require(is_ours, "somebody else's job was cancelled or held");
    if (wanted.act == Act::cancel) {
      end(record, SlurmState::cancelled);
    } else if (wanted.act == Act::signal) {
      world_.note("pings", describe(row));
      for (Process& each : processes_) each.pinged |= each.self.slurm_job_id == id;
    } else if (!row.start &&
               (wanted.act == Act::retry) == is_held_after_failed_launch(row.reason)) {
      world_.note("holds and releases in Slurm", describe(row));
      record.row.demand.nice = wanted.nice.value_or(row.demand.nice);
      record.row.reason = wanted.act == Act::hold ? held_by_user : "";
    }
  }
}

AccountingView SlurmModel::accounting(const AccountingQuery& query) const {
  AccountingView view{.caught_up = !down && !frozen && unaccounted_.empty()};
  for (const auto& [key, row] : accounted_) {
    if (std::ranges::count(query.users, row.user) > 0 && *row.end >= query.since &&
        (query.ids.empty() || std::ranges::count(query.ids, row.id) > 0)) {
      view.jobs.push_back(row);
    }
  }
  return view;
}

Presence SlurmModel::probe(SlurmJobId id) const {
  if (!nodes_answer) return Presence::unknown;
  const auto alive = [&](const Process& each) {
    return each.self.slurm_job_id == id && world_.now() >= each.launch_at;
  };
  return std::ranges::any_of(processes_, alive) ? Presence::alive : Presence::gone;
}

std::size_t SlurmModel::requests_alive() const {
  std::set<const JobTruth*> alive;
  for (const auto& [id, record] : state_.records) {
    if (!has_ended(record.row.state)) alive.insert(job_of(record.row.token));
  }
  alive.erase(nullptr);
  return alive.size();
}

bool SlurmModel::is_throttled(const SlurmJob& task) const {
  return task.demand.throttle > 0 &&
         task.demand.throttle <= std::ranges::count_if(state_.records, [&](const auto& entry) {
           const SlurmJob& row = entry.second.row;
           return row.job == task.job && row.start && !has_ended(row.state);
         });
}

Allocation SlurmModel::could_run(const std::string& user) const {
  struct Tasks {
    std::int64_t running = 0;
    std::int64_t alive = 0;
    Demand demand;
  };
  std::map<std::string, Tasks> by_token;
  for (const auto& [id, record] : state_.records) {
    const SlurmJob& row = record.row;
    if (has_ended(row.state) || row.token.empty() || (!user.empty() && row.user != user)) continue;
    Tasks& tasks = by_token[row.token];
    tasks = {tasks.running + (row.start ? 1 : 0), tasks.alive + 1, row.demand};
  }
  Allocation sum;
  for (const auto& [token, tasks] : by_token) {
    const std::int64_t throttle = tasks.demand.throttle > 0 ? tasks.demand.throttle : tasks.alive;
    const std::int64_t at_once = std::max(tasks.running, std::min(throttle, tasks.alive));
    sum.nodes += at_once;
    sum.cpus += at_once * job_of(token)->request.spec.resources.cpus_per_task.value_or(1);
  }
  return sum;
}

void SlurmModel::tick() {
  world_.after(tick_length, [this] { tick(); });
  for (Process& process : processes_) run(process);
  if (down || frozen) return;
  if (needs_boot_) come_back();

  std::vector<std::pair<SlurmJobId, std::int64_t>> ends;
  std::erase_if(processes_, [&](const Process& process) {
    if (process.exit_code) ends.emplace_back(process.self.slurm_job_id, *process.exit_code);
    return process.exit_code.has_value();
  });
  for (const auto& [id, code] : ends) {
    const auto found = state_.records.find(id);
    if (found == state_.records.end() || has_ended(found->second.row.state)) continue;
    end(found->second, code == 0 ? SlurmState::completed : SlurmState::failed, code);
  }
  schedule();

  for (; !accounting_down && !unaccounted_.empty() && world_.chance(80); unaccounted_.pop_front()) {
    const Record& record = unaccounted_.front();
    accounted_[{record.row.id, record.submitted, record.row.restart}] = shown(record);
  }
  std::erase_if(state_.records, [&](const auto& entry) {
    return entry.second.row.end && world_.now() - *entry.second.row.end > min_job_age_;
  });
  if (world_.ticks() - saved_at_ >= save_interval) {
    saved_ = state_;
    saved_at_ = world_.ticks();
  }
}

void SlurmModel::schedule() {
  std::size_t running = 0;
  for (auto& [id, record] : state_.records) {
    if (record.row.state != SlurmState::running) continue;
    ++running;
    note_billable(record);
    if (record.prolog_fails && world_.now() >= record.launch_at) {
      fail_launch(record);
      continue;
    }
    // Slurm looks at time limits only now and then.
    const Seconds extension =
        prolog == Prolog::controllers ? record.launch_at - *record.row.start : Seconds{};
    if (Seconds{shown(record).seconds - record.row.demand.minutes * 60} > over_time_ + extension &&
        world_.chance(10)) {
      task_of(record).timed_out = true;
      end(record, SlurmState::timeout);
    }
  }
  for (auto& [id, record] : state_.records) {
    if (record.row.state == SlurmState::pending && !record.row.unstartable &&
        record.row.reason.empty() && running < running_max_ &&
        world_.ticks() >= record.eligible_at && !is_throttled(record.row) && world_.chance(60)) {
      ++running;
      start(record);
    }
  }
}

void SlurmModel::start(Record& record) {
  SlurmJob& row = record.row;
  row.state = SlurmState::running;
  row.start = world_.now();
  world_.require(row.token.empty() || row.demand.nice == nice_sold,
                 "a job started without its class's nice value");
  record.launch_at = world_.now();
  row.nodes = world_.token();
  row.allocation = {.nodes = 1, .cpus = (row.demand.cpus + 1) / 2 * 2, .memory_mib = 100};
  if (world_.chance(1)) {
    task_of(record).broken = true;
    end(record, SlurmState::launch_failed);
    return;
  }
  const bool may_reuse_id =
      came_back_at_ && world_.ticks() - *came_back_at_ < std::chrono::minutes{2};
  if (may_reuse_id && world_.chance(5)) return fail_launch(record);
  const JobTruth* job = job_of(row.token);
  if (job && prolog != Prolog::none) {
    record.launch_at += Seconds{world_.chance(50) ? world_.pick(0, 3) : world_.pick(4, 30)};
    record.prolog_fails = world_.chance(10) && row.restart < 3;
    if (record.prolog_fails) return;
  }
  processes_.push_back({.self = {.task = row.tasks.front(),
                                 .token = row.token,
                                 .slurm_job_id = row.id,
                                 .restart = row.restart},
                        .folder = record.folder,
                        .left = job ? job->duration : Seconds{20},
                        .launch_at = record.launch_at});
}

// Slurm requeues such a job if it may, and holds it unless it was the controller's prolog.
void SlurmModel::fail_launch(Record& record) {
  world_.note(record.prolog_fails ? "failed prologs" : "launches that a node refused",
              describe(record.row));
  const TaskTruth& task = task_of(record);
  if (!record.requeues_failed_launch) {
    // That also ends a first run which the controller has forgotten. And a daemon that missed a
    // takeover cannot know that ids are being reused.
    JobTruth* job = job_of(record.row.token);
    if (job && (!task.starts.empty() || world_.happened("takeovers"))) job->may_be_cancelled = true;
    return end(record, SlurmState::cancelled);
  }
  const bool holds = !record.prolog_fails || prolog != Prolog::controllers;
  if (record.prolog_fails && holds) failed_nodes_[record.row.nodes] = world_.now();
  if (!task.starts.empty()) {
    requeue(record, SlurmState::requeued);
  } else {
    end(record, SlurmState::requeued);
    put_back(record);
  }
  if (holds) record.row.reason = "launch failed requeued held";
}

void SlurmModel::run(Process& process) {
  if (process.exit_code || process.suspended || folders_.hung || world_.now() < process.launch_at)
    return;
  if (std::exchange(process.pinged, false) && process.claimed)
    folders_.touch(process.folder, process.self);
  JobTruth* job = job_of(process.self.token);
  if (job && !process.claimed) {
    job->tasks[process.self.task].wrapper_delays[process.self.restart] =
        (world_.now() - process.launch_at).count();
    if (const std::int64_t code = folders_.claim(process.folder, process.self); code != 0) {
      world_.note("runs stopped by a claim", job->id);
      process.exit_code = code;
      return;
    }
    process.claimed = true;
    world_.note("starts", fmt::format("job {} task {}", job->id, process.self.task));
    job->tasks[process.self.task].starts.push_back(world_.ticks());
    if (job->erases_claims) folders_.erase(process.folder);
  }
  process.left -= tick_length;
  if (process.left > Millis{}) return;
  process.exit_code = job ? job->exit_code : 0;
  if (!job) return;
  job->tasks[process.self.task].finished = true;
  folders_.leave_note(process.folder, process.self, {*process.exit_code});
  if (job->exit_code >= exit_claim_lost) process.exit_code = exit_code_withheld;
}

void SlurmModel::note_billable(const Record& record) {
  const SlurmJob row = shown(record);
  if (!row.start) return;
  // With silent nodes it takes the claim, and the journal's word that the wrapper answers pings.
  const JobTruth* job = job_of(row.token);
  const bool is_known =
      record.process_gone_at &&
      (nodes_answer || (job && !job->erases_claims && !world_.happened("journal restores")));
  const std::int64_t setup = record.prolog_fails
                                 ? row.seconds
                                 : std::min(row.seconds, (record.launch_at - *row.start).count());
  task_of(record).prologs[row.restart] = setup;
  task_of(record).longest_run = std::max(task_of(record).longest_run, row.seconds - setup);
  std::int64_t& most = task_of(record).billable[row.restart];
  most = std::max(most, is_known ? *record.process_gone_at : row.seconds);
}

void SlurmModel::end(Record& record, SlurmState state, std::int64_t exit_code) {
  record.row.state = state;
  record.row.end = world_.now();
  record.row.exit_code = exit_code;
  record.row.unstartable = false;
  world_.note("ends", fmt::format("{} {} {}", describe(record.row), name_of(state), exit_code));
  // It can only have ended so by the word of another job's process, which the daemon cannot know.
  if (state != SlurmState::cancelled && state != SlurmState::timeout)
    record.process_gone_at.reset();
  note_billable(record);
  if (state == SlurmState::node_failed) failed_nodes_[record.row.nodes] = world_.now();
  TaskTruth& task = task_of(record);
  const bool gave_up = exit_code == exit_claim_lost || exit_code == exit_claim_unwritable;
  task.timed_out |=
      state == SlurmState::cancelled && shown(record).seconds > record.row.demand.minutes * 60;
  task.failed_to_start |= record.row.start && task.starts.empty();
  if (gave_up && record.row.start) {
    const std::int64_t seconds = shown(record).seconds;
    if (seconds <= 5) task.waived.insert(record.row.restart);
    task.slow_refusals += seconds <= 5 ? 0 : seconds;
  }
  if (state == SlurmState::node_failed || state == SlurmState::preempted) {
    world_.note("free runs");
    if (has_accounting && !world_.happened("controller kills")) {
      task_of(record).waived.insert(record.row.restart);
    }
  }
  if (has_accounting) unaccounted_.push_back(record);
  signal_processes(record.row.id, state != SlurmState::node_failed);
}

void SlurmModel::signal_processes(SlurmJobId id, bool leave_notes) {
  std::erase_if(processes_, [&](const Process& process) {
    if (process.self.slurm_job_id != id) return false;
    if (process.claimed && !process.exit_code && leave_notes) {
      folders_.leave_note(process.folder, process.self, {killed_by_term, true});
    }
    return true;
  });
}

void SlurmModel::requeue(Record& record, SlurmState recorded_as) {
  if (!has_ended(record.row.state)) end(record, recorded_as);
  world_.note("requeues", describe(record.row));
  ++task_of(record).requeues;
  put_back(record);
}

void SlurmModel::put_back(Record& record) {
  SlurmJob& row = record.row;
  row = {.token = row.token,
         .user = row.user,
         .job = row.job,
         .id = row.id,
         .tasks = row.tasks,
         .restart = row.restart + 1,
         .demand = row.demand,
         .submitted = world_.now()};
  record = {.row = row,
            .folder = record.folder,
            .submitted = world_.now(),
            .eligible_at = world_.ticks() + world_.seconds(1, 20),
            .requeues_failed_launch = record.requeues_failed_launch};
}

void SlurmModel::kill_controller(Millis downtime) {
  world_.note("controller kills");
  down.cast(downtime);
  ++lives_;
  needs_boot_ = true;
  killed_at_ = std::min(killed_at_.value_or(world_.now()), world_.now());
  state_ = saved_;
  unaccounted_.clear();
  // A launch that was on its way is lost.
  std::erase_if(processes_,
                [&](const Process& each) { return !each.claimed && world_.chance(50); });
}

void SlurmModel::come_back() {
  needs_boot_ = false;
  came_back_at_ = world_.ticks();
  started_ = world_.now();
  if (world_.chance(30)) {
    world_.note("takeovers");
    started_ -= std::chrono::days{lives_};
  }
  for (auto& [id, record] : state_.records) {
    const bool has_process = std::ranges::any_of(
        processes_, [&](const Process& each) { return each.self.slurm_job_id == record.row.id; });
    if (has_ended(record.row.state) || !record.row.start || has_process) continue;
    if (!record.process_gone_at) record.process_gone_at = (*killed_at_ - *record.row.start).count();
    world_.note("runs shown without a process", describe(record.row));
  }
  killed_at_.reset();
  // The nodes report in, and are told to end what the controller does not know.
  world_.after(world_.millis(0, 3000), [this, life = lives_] {
    if (life != lives_) return;
    std::set<SlurmJobId> unknown;
    for (const Process& process : processes_) {
      const auto found = state_.records.find(process.self.slurm_job_id);
      if (found == state_.records.end() || !found->second.row.start) {
        unknown.insert(process.self.slurm_job_id);
      } else if (JobTruth* job = job_of(process.self.token);
                 job && found->second.row.token != process.self.token) {
        job->tasks[process.self.task].outlived_record = true;
      }
    }
    for (const SlurmJobId id : unknown) signal_processes(id, world_.chance(50));
  });
}

void SlurmModel::meddle() {
  if (down || frozen || needs_boot_ || state_.records.empty()) return;
  Record& record =
      std::next(state_.records.begin(), world_.pick(0, std::ssize(state_.records) - 1))->second;
  JobTruth* job = job_of(record.row.token);
  if (!job) return;
  if (record.row.state == SlurmState::running) {
    disturb_running(record);
  } else if (record.row.state == SlurmState::completed && world_.chance(30)) {
    job->may_be_cancelled = true;  // By its ceiling.
    job->requeued_after_end = true;
    requeue(record, SlurmState::requeued);
  } else if (record.row.state == SlurmState::pending) {
    world_.note("pending jobs held, enlarged or cancelled", describe(record.row));
    const std::int64_t choice = world_.pick(0, 2);
    job->may_be_cancelled |= choice > 0;
    if (choice == 2) note_operators_cancel(record);
    if (choice == 0) record.eligible_at = world_.ticks() + world_.seconds(5, 60);
    if (choice == 1) record.row.demand.cpus = node_cpus;
    if (choice == 2 && job->request.spec.array && record.row.restart == 0) {
      state_.records.erase(SlurmJobId{record.row.id});  // Such a task leaves no record.
    } else if (choice == 2) {
      end(record, SlurmState::cancelled);
    }
  }
}

void SlurmModel::note_operators_cancel(const Record& record) {
  TaskTruth& task = task_of(record);
  if (task.submits == 1) task.cancelled_in_slurm = world_.ticks();
}

void SlurmModel::disturb_running(Record& record) {
  JobTruth& job = *job_of(record.row.token);
  constexpr std::array fates{SlurmState::node_failed,   SlurmState::preempted,
                             SlurmState::requeued,      SlurmState::cancelled,
                             SlurmState::out_of_memory, SlurmState::suspended};
  const SlurmState fate =
      world_.now() < record.launch_at || record.prolog_fails
          ? SlurmState::cancelled
          : fates.at(static_cast<std::size_t>(world_.pick(0, std::ssize(fates) - 1)));
  if (fate == SlurmState::cancelled) note_operators_cancel(record);
  if (fate != SlurmState::suspended) {
    const bool requeued = fate == SlurmState::requeued ||
                          (job.request.spec.requeue && fate != SlurmState::cancelled &&
                           fate != SlurmState::out_of_memory);
    job.may_be_cancelled |= requeued || fate == SlurmState::cancelled;
    task_of(record).broken = true;
    requeued ? requeue(record, fate) : end(record, fate);
    return;
  }

  const auto set_suspended = [this, id = record.row.id](bool suspended) {
    for (Process& each : processes_) {
      if (each.self.slurm_job_id == id) each.suspended = suspended;
    }
  };
  world_.note("suspensions", describe(record.row));
  record.row.state = SlurmState::suspended;
  record.suspended_at = world_.now();
  note_billable(record);
  set_suspended(true);
  world_.after(world_.seconds(2, 30), [this, set_suspended, id = record.row.id] {
    set_suspended(false);
    for (State* state : {&state_, &saved_}) {
      const auto found = state->records.find(id);
      if (found == state->records.end() || found->second.row.state != SlurmState::suspended)
        continue;
      Record& resumed = found->second;
      resumed.row.state = SlurmState::running;
      resumed.suspended_seconds += (world_.now() - *resumed.suspended_at).count();
      resumed.suspended_at.reset();
    }
  });
}

}  // namespace spillway::sim
