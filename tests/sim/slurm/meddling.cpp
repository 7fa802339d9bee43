// What others do in Slurm: operators, a job's owner, local users and the hardware.
#include "daemon/job/token.hpp"
#include "tests/sim/slurm/model.hpp"

namespace spillway::sim {
namespace {

SlurmJob small_job_of(const std::string& user) {
  return {.user = user, .tasks = {0}, .demand = {"batch", 1, 1, 1, 100}};
}

}  // namespace

void SlurmModel::submit_local_job() {
  if (answers()) add_record({.row = small_job_of(local_user), .duration = Seconds{20}});
}

void SlurmModel::smuggle_job() {
  const auto parent = std::ranges::find_if(
      processes_, [](const Process& each) { return each.claimed && !each.exit_code; });
  if (!answers() || parent == processes_.end()) return;
  Record record{.row = small_job_of("user-" + parent->job->tenant),
                .duration = Seconds{world_.chance(30) ? 2 : 50}};
  record.row.tasks = {parent->self.task};
  const std::int64_t disguise = world_.pick(0, 2);
  if (disguise == 0) {
    world_.note("local jobs with a copied token");
    record.row.user = local_user;
    record.row.token = parent->self.token;
  } else {
    world_.note("smuggled jobs");
    record.smuggled = &world_.smuggled.emplace_back(parent->job, world_.now());
    if (disguise == 1)
      record.row.token = make_token(parse_token(parent->self.token)->digest, 9, "made.up");
  }
  add_record(std::move(record));
}

void SlurmModel::meddle() {
  if (!answers() || state_.records.empty()) return;
  Record& record =
      std::next(state_.records.begin(), world_.pick(0, std::ssize(state_.records) - 1))->second;
  if (!record.job) return;
  if (record.row.state == SlurmState::running) {
    disturb_running(record);
  } else if (record.row.state == SlurmState::pending) {
    disturb_pending(record);
  } else if (record.row.state == SlurmState::completed && world_.chance(30)) {
    record.task().requeued_after_end = true;
    requeue(record, SlurmState::requeued, Actor::operator_);
  }
}

void SlurmModel::disturb_pending(Record& record) {
  const std::int64_t choice = world_.pick(0, 2);
  if (choice == 0) {
    world_.note("pending jobs delayed", describe(record));
    record.eligible_at = world_.ticks() + world_.seconds(5, 60);
  } else if (choice == 1) {
    world_.note("pending jobs enlarged", describe(record));
    record.row.demand.cpus = node_cpus;
    record.job->was_enlarged = true;
  } else if (record.job->request.spec.array && record.row.restart == 0) {
    world_.note("pending tasks cancelled without a record", describe(record));
    record.task().ends.push_back({SlurmState::cancelled, Actor::operator_, world_.now()});
    state_.records.erase(SlurmJobId{record.row.id});
  } else {
    end(record, SlurmState::cancelled, Actor::operator_);
  }
}

void SlurmModel::disturb_running(Record& record) {
  constexpr std::array fates{SlurmState::node_failed,   SlurmState::preempted,
                             SlurmState::requeued,      SlurmState::cancelled,
                             SlurmState::out_of_memory, SlurmState::suspended};
  SlurmState fate = fates.at(static_cast<std::size_t>(world_.pick(0, std::ssize(fates) - 1)));
  const bool has_script = record.run->script_started && !record.lacks_process;
  if (world_.now() < record.launch_at || record.prolog_fails ||
      (is_one_of(fate, SlurmState::out_of_memory, SlurmState::suspended) && !has_script)) {
    fate = SlurmState::cancelled;
  }
  if (fate == SlurmState::suspended) return suspend(record);
  if (fate == SlurmState::preempted)
    world_.note(setup_.preempts ? "preemptions that were sold" : "preemptions that are free");
  const Actor by = is_one_of(fate, SlurmState::requeued, SlurmState::cancelled) ? Actor::operator_
                                                                                : Actor::slurm;
  const bool may_requeue = is_one_of(fate, SlurmState::node_failed, SlurmState::preempted);
  if (fate == SlurmState::requeued || (may_requeue && record.job->request.spec.requeue))
    return requeue(record, fate, by);
  end(record, fate, by);
}

void SlurmModel::suspend(Record& record) {
  const auto set_suspended = [this, id = record.row.id](bool suspended) {
    for (Process& each : processes_) {
      if (each.self.slurm_job_id == id) each.suspended = suspended;
    }
  };
  world_.note("suspensions", describe(record));
  record.row.state = SlurmState::suspended;
  record.suspended_at = world_.now();
  note_seconds(record);
  set_suspended(true);
  const Millis length = world_.seconds(2, 30);
  record.run->suspended_seconds += std::chrono::ceil<Seconds>(length).count();
  world_.after(length, [this, set_suspended, id = record.row.id] {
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
