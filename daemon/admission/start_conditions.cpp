#include "daemon/admission/start_conditions.hpp"

#include "daemon/admission/rules.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spillway {
namespace {

using Kind = Standing::Kind;

constexpr std::int64_t wakes_per_step = 256;
// To name the next one, all are read again at each change of any. That grows with the square.
constexpr std::size_t named_dependencies_max = 8;

bool any_task_cleared(const Job& job) {
  return std::ranges::any_of(job.tasks(), [](const auto& entry) {
    return entry.second.is_cleared() && !entry.second.outcome();
  });
}

bool goes_task_by_task(const JobSpec& spec) {
  return spec.array && std::ranges::count(spec.conditions.dependencies, After::own_tasks_success,
                                          &Dependency::kind) > 0;
}

QuietEnds quiet_ends_of(const JobSpec& spec, const Dependency& dependency) {
  if (dependency.task || dependency.kind == After::start ||
      (spec.array && dependency.kind == After::own_tasks_success))
    return {};
  const bool success_meets = dependency.kind != After::failure;
  const bool failure_meets = is_one_of(dependency.kind, After::failure, After::any_end);
  const bool any = spec.conditions.any;
  return {success_meets != any, failure_meets != any};
}

// Clears or stops each task whose own dependencies are decided. Returns what the first of the
// others waits for.
std::optional<Standing> decide_tasks(Job& job, const std::function<Standing(TaskIndex)>& standing) {
  std::optional<Standing> unmet;
  for (auto& [index, task] : job.tasks()) {
    if (task.outcome() || task.stop() || task.is_cleared()) continue;
    Standing own = standing(index);
    if (own.kind == Kind::met) task.clear_dependencies();
    if (own.kind == Kind::never) task.request_stop(own.why);
    if (own.kind == Kind::pending && !unmet) unmet = std::move(own);
  }
  return unmet;
}

}  // namespace

void StartConditions::wake() {
  on_disk_.clear();
  const auto due = journal_.take_alarms(clock_.now(), wakes_per_step);
  for (const Digest& digest : due) {
    if (Job* job = jobs_.load(digest)) job->waits.review_due = true;
  }
  more_work_ = std::ssize(due) == wakes_per_step;
}

void StartConditions::review(Job& job) {
  if (job.row().recalled) {
    jobs_.stop(job, JobState::cancelled,
               {ReasonCode::cancelled_by_operator, "the site's operator cancelled it"});
  }
  if (job.stop()) return;
  const JobProgress& progress = job.progress();
  // It stays due until the step commits, since a failed step loses the waits that it added.
  if (!progress.cleared && job.waits.review_due) check_dependencies(job);

  const auto& begin = job.request().spec.conditions.begin;
  const bool early = begin > clock_.now() && job.attempts().empty();
  if (early) journal_.set_alarm(job.row().digest, *begin);
  const Explanation misfit = check_fit(job);
  Explanation obstacle = progress.cleared ? Explanation{} : job.waits.dependency;
  if (!obstacle && early)
    obstacle = {ReasonCode::begin_time, "it may not begin before " + to_rfc3339(*begin)};
  const Explanation too_long = misfit ? Explanation{} : check_length(job);
  if (!obstacle) obstacle = too_long;
  if (job.row().staging)
    obstacle = {ReasonCode::staging_files, "the site is copying its files into its folder"};
  if (progress.held) obstacle = {ReasonCode::held, "you hold it; `spillway release` lets it start"};
  job.waits.obstacle = misfit ? misfit : obstacle;
  job.set_blocked(misfit || too_long || progress.held || job.row().staging || early ||
                  (!progress.cleared && !any_task_cleared(job)));
  const bool may_be_in_slurm = job.phase() == Phase::active || !never_sent(job);
  if ((progress.held && may_be_in_slurm) || goes_task_by_task(job.request().spec)) job.note_holds();
}

// A job that no longer fits waits, since the operator may raise again a limit that was lowered.
Explanation StartConditions::check_fit(Job& job) {
  if (job.phase() != Phase::waiting) return {};
  const JobRow& row = job.row();
  // It may never start, so it need not wait to be told: unless Slurm has it, it is rejected.
  if (job.progress().refusal && !never_sent(job)) {
    jobs_.look_for(job);
    return {};
  }
  const auto fits = check_limits(site_.config, row.tenant, row.partition, row.need);
  if (fits) return {};
  if (!never_sent(job)) {
    job.refuse_attempts(explain_misfit(fits.error()));
    jobs_.look_for(job);
  }
  return explain_misfit(fits.error());
}

// Out of the queue, it lets shorter jobs pass. One that may be in Slurm must be looked for first.
Explanation StartConditions::check_length(const Job& job) {
  if (job.phase() != Phase::waiting) return {};
  const auto [deferral, until] = closures_.for_length(job);
  if (deferral.why && !never_sent(job)) {
    jobs_.look_for(jobs_.touch(job));
    return {};
  }
  if (deferral.why) journal_.set_alarm(job.row().digest, until);
  return deferral.why;
}

void StartConditions::check_dependencies(Job& job) {
  const JobSpec& spec = job.request().spec;
  const Conditions& conditions = spec.conditions;
  const Timestamp now = clock_.now();
  const auto join = conditions.any ? either : both;
  const auto add = [&](std::optional<Standing>& sum, Standing one) {
    sum = sum ? join(std::move(*sum), std::move(one)) : std::move(one);
  };

  std::optional<Standing> shared;
  std::vector<std::pair<const Dependency*, const Job*>> by_task;
  const bool has_many = conditions.dependencies.size() > named_dependencies_max;
  journal_.drop_waits(job.row().digest);
  if (conditions.singleton) add(shared, singleton_standing(job));
  for (std::size_t at = 0; at < conditions.dependencies.size(); ++at) {
    const Dependency& dependency = conditions.dependencies[at];
    const Job& precedent = precedent_of(job, at);
    const bool sleeps = has_many && !is_final(precedent.reported().state);
    journal_.add_wait(dependency.request, job.row().digest,
                      sleeps ? quiet_ends_of(spec, dependency) : QuietEnds{});
    if (spec.array && dependency.kind == After::own_tasks_success) {
      by_task.emplace_back(&dependency, &precedent);
    } else {
      add(shared, standing_of(dependency, precedent, std::nullopt, now));
    }
  }

  std::optional<Standing> unmet;
  if (by_task.empty() && shared && shared->kind != Kind::met) unmet = shared;
  for (const auto& [dependency, precedent] : by_task) look_for_if_lost(job, *precedent);
  if (!by_task.empty()) {
    unmet = decide_tasks(job, [&](TaskIndex index) {
      std::optional<Standing> own = shared;
      for (const auto& [dependency, precedent] : by_task) {
        add(own, standing_of(*dependency, *precedent, index, now));
      }
      return *own;
    });
  }

  if (unmet && unmet->kind == Kind::never) return jobs_.stop(job, JobState::cancelled, unmet->why);
  if (unmet && unmet->due) journal_.set_alarm(job.row().digest, *unmet->due);
  if (unmet && has_many) {
    unmet->why.text =
        fmt::format("it waits for {} of its {} dependencies", conditions.any ? "one" : "the last",
                    conditions.dependencies.size());
  }
  job.waits.dependency = unmet ? unmet->why : Explanation{};
  if (!unmet && by_task.empty()) job.clear_dependencies();
}

// It had been let in before, and could now wait for the very room that its dependent holds.
void StartConditions::look_for_if_lost(const Job& dependent, const Job& precedent) {
  if (precedent.phase() != Phase::waiting || !precedent.row().history_lost ||
      std::ranges::none_of(std::views::values(dependent.tasks()), &Task::is_cleared))
    return;
  if (Job* lost = jobs_.load(precedent.row().digest)) jobs_.look_for(*lost);
}

const Job& StartConditions::precedent_of(const Job& job, std::size_t at) {
  const Dependency& dependency = job.request().spec.conditions.dependencies[at];
  const Job* found = jobs_.find(dependency.request);
  if (const auto read = on_disk_.find(dependency.request); !found && read != on_disk_.end()) {
    found = &read->second;
  }
  if (auto stored = found ? std::nullopt : journal_.job(dependency.request)) {
    found =
        &on_disk_.emplace(dependency.request, read_job(journal_, std::move(*stored))).first->second;
  }
  const JobState state = at < job.progress().dependency_states.size()
                             ? job.progress().dependency_states[at]
                             : JobState::posted;
  // Another tenant's job is as unknown as one that never came here. And a restored journal may be
  // unable to find out again that a job had completed.
  if (found && found->row().tenant == job.row().tenant &&
      (!found->row().history_lost || state != JobState::completed ||
       dependency.kind == After::start))
    return *found;
  const std::string key = fmt::format("{} {}", job.row().digest, at);
  return on_disk_.insert_or_assign(key, from_markets_word(dependency, state)).first->second;
}

Standing StartConditions::singleton_standing(const Job& job) {
  const auto earlier = journal_.earlier_namesake(job.row());
  if (!earlier) return {};
  journal_.add_wait(*earlier, job.row().digest);
  return {Kind::pending,
          {ReasonCode::dependency, fmt::format("it waits for job {}, which has the same name",
                                               journal_.job(*earlier)->row.id)}};
}

void StartConditions::pass_on_news() {
  for (const Job* job : jobs_.touched()) {
    if (!job->waits.has_news) continue;
    more_work_ |= journal_.wake_waiters(job->row().digest, job->reported().state);
  }
}

}  // namespace spillway
