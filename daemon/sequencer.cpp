#include "daemon/sequencer.hpp"

#include "daemon/admission/rules.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spillway {
namespace {

using Kind = Standing::Kind;

constexpr std::int64_t wakes_per_step = 256;

bool any_task_cleared(const Job& job) {
  return std::ranges::any_of(
      job.tasks, [](const auto& entry) { return entry.second.cleared && !entry.second.outcome; });
}

bool goes_task_by_task(const JobSpec& spec) {
  return spec.array && std::ranges::count(spec.conditions.dependencies, After::own_tasks_success,
                                          &Dependency::kind) > 0;
}

// Clears or stops each task whose own dependencies are decided. Returns what the first of the
// others waits for.
std::optional<Standing> settle_tasks(Job& job, const std::function<Standing(TaskIndex)>& standing) {
  std::optional<Standing> unmet;
  for (auto& [index, task] : job.tasks) {
    if (task.outcome || task.stop || task.cleared) continue;
    Standing own = standing(index);
    if (own.kind == Kind::met) task.cleared = task.dirty = true;
    if (own.kind == Kind::never) request_stop(task, own.why);
    if (own.kind == Kind::pending && !unmet) unmet = std::move(own);
  }
  return unmet;
}

template <class T>
void change(Job& job, T& field, T value) {
  job.dirty |= field != value;
  field = std::move(value);
}

}  // namespace

void Sequencer::wake() {
  on_disk_.clear();
  const auto due = journal_.take_alarms(context_.ports.clock.now(), wakes_per_step);
  for (const Digest& digest : due) {
    if (Job* job = context_.load(digest)) job->review_due = true;
  }
  more_work_ = std::ssize(due) == wakes_per_step;
}

void Sequencer::review(Job& job) {
  if (job.row.recalled) context_.stop(job, JobState::cancelled, recalled_by_operator);
  if (job.stop) return;
  // It stays due until the step commits, since a failed step loses the waits that it added.
  if (!job.cleared && job.review_due) check_dependencies(job);

  const auto& begin = job.request.spec.conditions.begin;
  const bool early = begin > context_.ports.clock.now() && job.attempts.empty();
  if (early) journal_.set_alarm(job.row.digest, *begin);
  std::string obstacle = job.cleared ? "" : job.unmet;
  if (obstacle.empty() && early) obstacle = "it may not begin before " + to_rfc3339(*begin);
  if (job.row.staging) obstacle = "the site is copying its files into its folder";
  if (job.held) obstacle = "you hold it; `spillway release` lets it start";
  // The operator may raise again a limit that was lowered after the job came.
  const auto fits =
      job.row.phase == Phase::waiting
          ? check_bounds(context_.site.config, job.row.tenant, job.row.partition, job.row.need)
          : Result<void>{};
  if (!fits && !never_sent(job)) {
    // It may be in Slurm already, from before the journal was restored.
    job.barred = to_string(fits.error());
    context_.jobs.set_phase(job, Phase::active);
    context_.await_view(job);
  }
  if (!fits) obstacle = to_string(fits.error());
  job.obstacle = std::move(obstacle);
  change(job, job.row.blocked,
         !fits || job.held || job.row.staging || early || (!job.cleared && !any_task_cleared(job)));
  const bool may_be_in_slurm = job.row.phase == Phase::active || !never_sent(job);
  if (job.held && may_be_in_slurm) change(job, job.uses_holds, true);
  if (goes_task_by_task(job.request.spec)) change(job, job.uses_holds, true);
}

void Sequencer::check_dependencies(Job& job) {
  const JobSpec& spec = job.request.spec;
  const Conditions& conditions = spec.conditions;
  const Timestamp now = context_.ports.clock.now();
  const auto join = conditions.any ? either : both;
  const auto add = [&](std::optional<Standing>& sum, Standing one) {
    sum = sum ? join(std::move(*sum), std::move(one)) : std::move(one);
  };

  std::optional<Standing> shared;
  std::vector<std::pair<const Dependency*, const Job*>> by_task;
  if (conditions.singleton) add(shared, singleton_standing(job));
  for (std::size_t at = 0; at < conditions.dependencies.size(); ++at) {
    const Dependency& dependency = conditions.dependencies[at];
    const Job& precedent = precedent_of(job, at);
    journal_.add_wait(dependency.request, job.row.digest);
    if (spec.array && dependency.kind == After::own_tasks_success) {
      by_task.emplace_back(&dependency, &precedent);
    } else {
      add(shared, standing_of(dependency, precedent, std::nullopt, now));
    }
  }

  std::optional<Standing> unmet;
  if (by_task.empty() && shared && shared->kind != Kind::met) unmet = shared;
  if (!by_task.empty()) {
    unmet = settle_tasks(job, [&](TaskIndex index) {
      std::optional<Standing> own = shared;
      for (const auto& [dependency, precedent] : by_task) {
        add(own, standing_of(*dependency, *precedent, index, now));
      }
      return *own;
    });
  }

  if (unmet && unmet->kind == Kind::never)
    return context_.stop(job, JobState::cancelled, unmet->why);
  if (unmet && unmet->due) journal_.set_alarm(job.row.digest, *unmet->due);
  job.unmet = unmet ? unmet->why : "";
  change(job, job.cleared, !unmet && by_task.empty());
}

const Job& Sequencer::precedent_of(const Job& job, std::size_t at) {
  const Dependency& dependency = job.request.spec.conditions.dependencies[at];
  const Job* found = context_.jobs.find(dependency.request);
  if (const auto read = on_disk_.find(dependency.request); !found && read != on_disk_.end()) {
    found = &read->second;
  }
  if (auto row = found ? std::nullopt : journal_.job(dependency.request)) {
    Job& read =
        on_disk_.emplace(dependency.request, read_job(journal_, std::move(*row))).first->second;
    read.request.spec.script = {};
    found = &read;
  }
  if (found && found->row.tenant == job.row.tenant) return *found;
  // Another tenant's job is as unknown as one that never came here.
  const JobState state = at < job.hearsay.size() ? job.hearsay[at] : JobState::posted;
  const std::string key = fmt::format("{} {}", job.row.digest, at);
  return on_disk_.insert_or_assign(key, from_hearsay(dependency, state)).first->second;
}

Standing Sequencer::singleton_standing(const Job& job) {
  const auto earlier = journal_.earlier_namesake(job.row);
  if (!earlier) return {};
  journal_.add_wait(*earlier, job.row.digest);
  return {Kind::pending,
          fmt::format("it waits for job {}, which has the same name", journal_.job(*earlier)->id)};
}

void Sequencer::pass_on_news() {
  for (const Job* job : context_.jobs.touched()) {
    if (!job->has_news) continue;
    more_work_ |= journal_.wake_waiters(job->row.digest);
  }
}

}  // namespace spillway
