// What Slurm answers the daemon.
#include <fmt/core.h>

#include "daemon/job/token.hpp"
#include "tests/sim/slurm/model.hpp"

namespace spillway::sim {
namespace {

// An array's tasks that have never started share one record.
bool share_a_record(const SlurmJob& first, const SlurmJob& second) {
  return first.job == second.job && !first.start && !second.start && !first.preparing &&
         !second.preparing && first.state == second.state && first.restart + second.restart == 0 &&
         first.demand == second.demand && first.reason == second.reason &&
         first.is_barred == second.is_barred;
}

}  // namespace

SlurmModel::SlurmModel(World& world, Folders& folders)
    : world_(world),
      folders_(folders),
      setup_(world.slurm),
      started_(world.now() - std::chrono::hours{1}) {
  tick();
}

std::string SlurmModel::describe(const Record& record) {
  const SlurmJob& row = record.row;
  if (!record.job) return fmt::format("Slurm job {} of {}", std::to_underlying(row.id), row.user);
  return fmt::format("Slurm job {} (job {} attempt {} task {} restart {})",
                     std::to_underlying(row.id), record.job->id, parse_token(row.token)->number,
                     row.tasks.front(), row.restart);
}

Cluster SlurmModel::survey() const {
  NodeShape shape{.count = 2, .cpus = node_cpus, .core_cpus = 2, .memory_mib = 16000};
  if (setup_.has_gpus) shape.gpus = {{priced_gpu, 1}};
  std::vector shapes{shape};
  if (world_.ticks() >= setup_.unpriced_gpus_from) {
    shape.gpus = {{unpriced_gpu, 1}};
    shapes.push_back(shape);
  }
  return {.max_array_size = 1001,
          .partitions = {{.name = "batch",
                          .is_default = true,
                          .max_nodes = 2,
                          .default_memory = {100, Per::node},
                          .preemptible = setup_.preempts,
                          .shapes = std::move(shapes)}}};
}

SlurmModel::Record& SlurmModel::add_record(Record record) {
  record.row.id = SlurmJobId{state_.next_id++};
  if (record.row.job == SlurmJobId{}) record.row.job = record.row.id;
  record.row.submitted = world_.now();
  world_.note("submits", describe(record));
  return state_.records.emplace(record.row.id, std::move(record)).first->second;
}

SubmitAnswer SlurmModel::submit(const Submission& submission, bool is_awaited) {
  Findings& findings = world_.findings;
  const auto found = world_.jobs.find(parse_token(submission.token).value().digest);
  if (found == world_.jobs.end()) {
    findings.require(Promise::signed_work, false, "a job that no tenant signed was submitted");
    return {.answer = Answer::refused};
  }
  JobTruth& job = found->second;
  const Resources& asked = submission.spec.resources;
  const bool takes_any_gpu = asked.gpus && asked.gpus->type.empty();
  const bool keeps_out_unpriced = submission.gpu_types == std::vector{priced_gpu};
  findings.require(Promise::signed_work, job.id,
                   submission.user == "user-" + job.tenant && job.tenant != "stranger",
                   "was submitted as the wrong user, or for a tenant that the site does not serve");
  findings.require(Promise::signed_work, job.id, submission.nice >= 0,
                   "was submitted with a nice value that its user may not set");
  findings.require(Promise::one_charge, job.id,
                   !takes_any_gpu || keeps_out_unpriced || setup_.unpriced_gpus_from > Ticks{},
                   "was not kept from the GPUs that have no price");
  if (world_.queue_full) return {.answer = Answer::later, .message = "the queue is full"};
  if (job.refused_by_slurm) return {.answer = Answer::refused, .message = "bad account"};

  const auto array_id = SlurmJobId{state_.next_id};
  for (const TaskIndex index : tasks_of(submission.spec)) {
    Record record;
    record.row.token = submission.token;
    record.row.user = submission.user;
    record.row.job = array_id;
    record.row.tasks = {index};
    if (submission.held) record.row.reason = held_by_user;
    record.row.unstartable = job.unstartable;
    record.row.demand = {"batch",
                         *asked.minutes,
                         1,
                         asked.cpus_per_task.value_or(1),
                         asked.memory->mib,
                         asked.gpus ? 1 : 0,
                         submission.spec.array.value_or(Array{}).throttle,
                         "",
                         submission.nice};
    record.job = &job;
    record.signed_cpus = record.row.demand.cpus;
    record.submitted_walltime = std::chrono::minutes{record.row.demand.minutes};
    record.folder = submission.launch.work_dir;
    record.duration = job.duration;
    record.requeues_failed_launch = submission.requeue_until_launch || submission.spec.requeue;
    // Only the nodes that there are now can be kept out.
    record.may_get_unpriced_gpu =
        takes_any_gpu && (!keeps_out_unpriced || world_.ticks() < setup_.unpriced_gpus_from);
    add_record(std::move(record));
    job.tasks[index].submits.push_back(world_.now());
    job.tasks[index].landed_late |= !is_awaited;
  }
  return {.job = array_id};
}

SlurmJob SlurmModel::shown(const Record& record) const {
  SlurmJob row = record.row;
  row.seconds = seconds_of(record);
  return row;
}

SlurmJob SlurmModel::shown_in_queue(const Record& record) const {
  SlurmJob row = shown(record);
  if (row.state != SlurmState::running || setup_.prolog == Prolog::nodes_hidden) return row;
  row.preparing = world_.now() < record.launch_at;
  if (setup_.prolog == Prolog::controllers && row.preparing) {
    row.state = SlurmState::pending;
    row.start.reset();
  } else if (setup_.prolog == Prolog::controllers && record.suspended_seconds == 0) {
    row.setup_seconds = (record.launch_at - *row.start).count();
  }
  return row;
}

QueueView SlurmModel::view(const QueueQuery& query) {
  QueueView view{
      .now = world_.now(),
      .controller_started = started_,
      .has_accounting = setup_.has_accounting,
      .has_prolog = setup_.prolog != Prolog::none,
      .hidden_prolog_seconds = setup_.prolog == Prolog::nodes_hidden ? batch_start_timeout : 0,
      .took = setup_.took,
      .separates_users = true};
  for (const std::string& node : query.nodes) {
    if (failed_nodes_.contains(node)) view.failed_nodes[node] = failed_nodes_.at(node);
  }
  for (const auto& [id, record] : state_.records) {
    // For several users the worker may read the whole queue, and then shows anyone's tokens.
    const bool is_listed = std::ranges::count(query.owners, record.row.user) > 0 ||
                           (record.row.user == local_user && query.owners.size() > 1);
    if (!is_listed ||
        (record.row.token.empty() && std::ranges::count(query.users, record.row.user) == 0))
      continue;
    SlurmJob row = shown_in_queue(record);
    note_seconds(record);
    if (record.run && !record.lacks_process)
      record.run->showings.push_back(
          {world_.now(), row.seconds, has_ended(row.state), record.run->crashed_at.has_value()});
    if (record.smuggled) record.smuggled->showings.push_back(world_.now());
    if (row.token.empty()) {
      view.foreign.push_back(std::move(row));
    } else if (!view.jobs.empty() && share_a_record(view.jobs.back(), row)) {
      view.jobs.back().tasks.push_back(row.tasks.front());
    } else {
      view.jobs.push_back(std::move(row));
    }
  }
  return view;
}

void SlurmModel::intervene(const Intervention& wanted) {
  if (wanted.act == Act::throttle)
    world_.note("throttles changed", std::to_string(wanted.throttle));
  for (auto& [id, record] : state_.records) {
    const SlurmJob& row = record.row;
    if (row.job != wanted.job || row.token != wanted.token || row.user != wanted.user) continue;
    world_.findings.require(Promise::signed_work, row.user != local_user,
                            "a local user's job was cancelled or changed");
    act_on(record, wanted);
  }
}

void SlurmModel::act_on(Record& record, const Intervention& wanted) {
  SlurmJob& row = record.row;
  if (wanted.act == Act::throttle) {
    row.demand.throttle = wanted.throttle;
    return;
  }
  const bool is_configuring =
      setup_.prolog == Prolog::controllers && world_.now() < record.launch_at;
  if (has_ended(row.state) || wanted.restart.value_or(row.restart) != row.restart ||
      (wanted.only_pending && row.state != SlurmState::pending && !is_configuring) ||
      (!wanted.tasks.empty() && std::ranges::count(wanted.tasks, row.tasks.front()) == 0)) {
    return;
  }
  if (wanted.act == Act::cancel) {
    end(record, SlurmState::cancelled, Actor::daemon);
  } else if (wanted.act == Act::unbar) {
    row.is_barred = false;
  } else if (wanted.act == Act::retime) {
    world_.note("time limits set again", describe(record));
    row.demand.minutes = wanted.minutes;
  } else if (wanted.act == Act::requeue) {
    if (row.start) requeue(record, SlurmState::requeued, Actor::daemon);
  } else if (wanted.act == Act::signal && wanted.signal == yield_signal({})) {
    ask_to_yield(record);
  } else if (wanted.act == Act::signal) {
    world_.note("pings", describe(record));
    for (Process& each : processes_) each.pinged |= each.self.slurm_job_id == row.id;
  } else if (!row.start && (wanted.act == Act::retry) == is_held_after_failed_launch(row.reason)) {
    world_.note("holds and releases in Slurm", describe(record));
    row.demand.nice = wanted.nice.value_or(row.demand.nice);
    row.reason = wanted.act == Act::hold ? held_by_user : "";
  }
}

ChangeAnswer SlurmModel::change(const Change& order) {
  std::vector<SlurmJob*> live;
  bool has_begun = false;
  for (auto& [id, record] : state_.records) {
    SlurmJob& row = record.row;
    if (row.job != order.job || row.token != order.wanted.token) continue;
    has_begun |= row.start || row.restart > 0;
    if (!has_ended(row.state)) live.push_back(&row);
  }
  const Resources& asked = order.wanted.spec.resources;
  if (live.empty()) return {Changed::later};
  if (order.how != Change::How::retime && has_begun) return {Changed::too_late};
  const bool is_new =
      order.how != Change::How::retime || live.front()->demand.minutes != asked.minutes;
  if (is_new && world_.chance(8)) return {Changed::refused, "a limit of the account"};
  const bool is_torn = order.how == Change::How::in_place && world_.chance(8);
  world_.note("changes in Slurm",
              fmt::format("{} of job {}", name_of(order.how), std::to_underlying(order.job)));
  for (SlurmJob* row : live) {
    row->is_barred |= order.how != Change::How::retime;
    if (order.how == Change::How::anew) continue;
    row->marked = true;
    row->demand.minutes = *asked.minutes;
    if (order.how == Change::How::in_place) row->demand.memory_mib = asked.memory->mib;
  }
  if (is_torn && std::to_underlying(order.job) % 2 == 0) return {Changed::only_barred};
  return {is_torn ? Changed::torn : Changed::done, "invalid feature"};
}

AccountingView SlurmModel::accounting(const AccountingQuery& query) const {
  AccountingView view{.caught_up = answers() && unaccounted_.empty()};
  for (const auto& [key, row] : accounted_) {
    if (std::ranges::count(query.users, row.user) > 0 && *row.end >= query.since &&
        (query.ids.empty() || std::ranges::count(query.ids, row.id) > 0)) {
      (row.token.empty() ? view.foreign : view.jobs).push_back(row);
    }
  }
  return view;
}

Presence SlurmModel::probe(SlurmJobId id) const {
  if (!setup_.nodes_answer) return Presence::unknown;
  const auto alive = [&](const Process& each) {
    return each.self.slurm_job_id == id && world_.now() >= each.launch_at;
  };
  const auto process = std::ranges::find_if(processes_, alive);
  if (process == processes_.end()) return Presence::gone;
  // A step that is just starting may have no process to show.
  const bool is_starting = world_.now() == process->launch_at && std::to_underlying(id) % 2 == 0;
  return is_starting ? Presence::unknown : Presence::alive;
}

}  // namespace spillway::sim
