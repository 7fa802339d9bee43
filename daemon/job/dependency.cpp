#include "daemon/job/dependency.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spillway {
namespace {

using Kind = Standing::Kind;

std::optional<Timestamp> earlier(std::optional<Timestamp> first, std::optional<Timestamp> second) {
  return first && second ? std::min(first, second) : std::max(first, second);
}

// As in Slurm, a job that ends without starting counts as started.
std::optional<Timestamp> start_of(const Status& status) {
  if (status.started_at || !is_final(status.state)) return status.started_at;
  return status.ended_at.value_or(Timestamp{});
}

std::optional<Timestamp> last_start_of(const Job& job) {
  if (!job.request().spec.array) return start_of(job.reported());
  Timestamp last;
  for (const auto& [index, task] : job.tasks()) {
    const auto start = start_of(task.reported());
    if (!start) return std::nullopt;
    last = std::max(last, *start);
  }
  return last;
}

}  // namespace

Standing both(Standing first, Standing second) {
  const auto due = earlier(first.due, second.due);
  const bool second_is_worse =
      first.kind != Kind::never && second.kind != Kind::met && second.kind != first.kind;
  Standing worse = second_is_worse ? std::move(second) : std::move(first);
  worse.due = due;
  return worse;
}

Standing either(Standing first, Standing second) {
  const auto due = earlier(first.due, second.due);
  const bool second_is_better =
      first.kind != Kind::met && second.kind != Kind::never && second.kind != first.kind;
  Standing better = second_is_better ? std::move(second) : std::move(first);
  better.due = due;
  return better;
}

Standing standing_of(const Dependency& dependency, const Job& precedent,
                     std::optional<TaskIndex> task, Timestamp now) {
  const bool corresponds = dependency.kind == After::own_tasks_success && !dependency.task;
  const std::optional<TaskIndex> index = corresponds ? task : dependency.task;
  // With no such task Slurm waits for the whole job.
  const bool of_task =
      index && precedent.request().spec.array && precedent.tasks().contains(*index);
  const Status& status = of_task ? precedent.task(*index).reported() : precedent.reported();
  const auto pending = [&](std::optional<Timestamp> due = {}) {
    return Standing{
        Kind::pending,
        {ReasonCode::dependency, "it waits for its dependency " + to_string(dependency)},
        due};
  };

  if (dependency.kind == After::start) {
    const auto start = of_task ? start_of(status) : last_start_of(precedent);
    if (!start) return pending();
    const Timestamp due = *start + std::chrono::minutes{dependency.minutes};
    return dependency.minutes == 0 || due <= now ? Standing{} : pending(due);
  }
  if (!is_final(status.state)) return pending();
  const bool wants_success = dependency.kind != After::failure;
  if (dependency.kind == After::any_end || wants_success == (status.state == JobState::completed)) {
    return {};
  }
  return {Kind::never,
          {ReasonCode::dependency_failed,
           fmt::format("its dependency {} can never be met: job {}{} ended as {}",
                       to_string(dependency), dependency.job,
                       of_task ? fmt::format("_{}", *index) : "", name_of(status.state))}};
}

Job from_markets_word(const Dependency& dependency, JobState state) {
  return {{.digest = dependency.request}, {.reported = {.state = state}}, {}};
}

}  // namespace spillway
