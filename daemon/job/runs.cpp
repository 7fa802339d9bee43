#include "daemon/job/runs.hpp"

#include <algorithm>
#include <utility>

namespace spillway {
namespace {

constexpr std::size_t attempts_adopted_max = 2000;
constexpr std::size_t runs_per_task_max = 2000;
constexpr std::size_t stretches_max = 64;

bool is_placeholder(const Run& run) { return !run.start && !has_ended(run.state); }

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

// Up to 23.11, a run that ends in its grace time is recorded as any other.
SlurmState state_of(const Run& run, const SlurmJob& row) {
  const bool may_hide_preemption = row.state == SlurmState::completed ||
                                   row.state == SlurmState::failed ||
                                   row.state == SlurmState::requeued;
  return run.grace != Grace::none && may_hide_preemption ? SlurmState::preempted : row.state;
}

}  // namespace

bool is_trivial(const Run& run) { return !run.start || (declined(run) && is_brief(run)); }

void stir(Task& task) {
  task.finding.reset();
  task.inspecting = false;
  task.needs_attempt = false;
  task.noteless_since.reset();
}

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

void update_run(const Job& job, Task& task, Run& run, const SlurmJob& row, Timestamp now) {
  note_sizes(job, task, run, row);
  const SlurmState state = state_of(run, row);
  task.dirty |= run.state != state || run.vanished ||
                run.seconds / progress_step_seconds != row.seconds / progress_step_seconds;
  run.state = state;
  run.vanished = run.searched = false;
  run.until = row.end.value_or(now);
  run.seconds = std::max<std::int64_t>(row.seconds, 0);
  run.setup_seconds = std::min(run.setup_seconds, run.seconds);
  if (run.preparing && !run.prolog_hidden) note_unseen(task, run, run.seconds);
  run.host = row.host;
  if (!has_ended(state) || run.nodes.empty()) run.nodes = row.nodes;
  run.exit_code = row.exit_code;
  run.signal = row.signal;
}

bool began_under(const Attempt& attempt, const Run& run, const Controller& controller) {
  // This fails for one from before a restored journal, which may have missed a takeover.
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

bool ended_unvouched(const Run& run, const Controller& controller) {
  return (run.state == SlurmState::timeout || run.state == SlurmState::cancelled) && run.start &&
         run.vouched_under != controller.started;
}

}  // namespace spillway
