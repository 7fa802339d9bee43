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

}  // namespace

Funded fund_tasks(Job& job) {
  const Money bound = job.request().ceiling;
  const Money full_run =
      cost_of(held_for(job.row().need.largest, walltime_seconds(job)), job.request().prices);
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
