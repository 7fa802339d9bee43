#include "daemon/billing/cost_bound.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/billing/readings.hpp"
#include "daemon/job/guard.hpp"

namespace spillway {
namespace {

// It is known to cost nothing more until it is funded.
bool is_at_rest(const Task& task) {
  const auto may_yet_cost = [](const Run& run) {
    return run.is_live() || run.awaits_record() || run.awaits_nodes();
  };
  const bool waits = task.seen.place == TaskSighting::Place::queued && !task.is_funded();
  return (waits || task.needs_attempt()) && std::ranges::none_of(task.runs(), may_yet_cost);
}

Money full_run_of(const Job& job) {
  const Need& need = job.row().need;
  return cost_of(held_for(need.largest, need.minutes * 60), job.request().prices);
}

}  // namespace

std::int64_t paid_runs_of(const Job& job) {
  const Money run = full_run_of(job);
  if (run == Money{}) return job.request().spec.runs.value_or(1);
  return std::max<std::int64_t>(job.request().ceiling.micros / run.micros / job.row().need.tasks,
                                1);
}

Money worst_case_of(const Job& job) {
  const Money full_run = full_run_of(job);
  Money worst;
  for (const Task& task : std::views::values(job.tasks())) {
    const bool may_run =
        !task.outcome() && (!has_cost_bound(job) || (!never_sent(job) && !is_at_rest(task)));
    worst = bounded(worst + spent_on(job, task) + (may_run ? full_run : Money{}));
  }
  return std::max(worst, full_run);
}

Funded fund_tasks(Job& job) {
  const Money bound = job.request().ceiling;
  const Money full_run = full_run_of(job);
  Money committed;
  std::int64_t under_way = 0;
  std::vector<Task*> waiting;
  for (auto& [index, task] : job.tasks()) {
    committed = bounded(committed + spent_on(job, task));
    if (task.outcome()) continue;
    if (!is_at_rest(task)) {
      ++under_way;
      committed = bounded(committed + full_run);
    } else if (!task.stop()) {
      waiting.push_back(&task);
    }
  }

  Funded funded;
  if (under_way == 0 && !waiting.empty() && committed + full_run > bound) {
    funded.exhausted = {
        ReasonCode::cost_bound_reached,
        fmt::format("{} of its --max-cost of {} is spent, and a task could cost {}, so the {} that "
                    "had not started are cancelled",
                    to_string(std::min(committed, bound)), to_string(bound), to_string(full_run),
                    waiting.size())};
  }
  for (Task* task : waiting) {
    if (committed + full_run > bound && is_on(Guard::cost_bound)) break;
    if (!task->is_queued() || awaits_dependency(job, *task)) continue;
    task->fund();
    committed = bounded(committed + full_run);
    funded.any = true;
  }
  return funded;
}

}  // namespace spillway
