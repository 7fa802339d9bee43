#include "daemon/monitor/task_finisher.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/job/containers.hpp"
#include "daemon/job/evidence.hpp"
#include "daemon/job/guard.hpp"
#include "daemon/job/presence.hpp"
#include "daemon/job/verdict.hpp"
#include "daemon/job/withdrawal.hpp"

namespace spillway {
namespace {

constexpr Seconds recheck_interval{1};
// After this, a hung file system no longer holds up a result that Slurm is sure of.
constexpr Seconds claims_patience{5};
constexpr Seconds relief_patience{60};  // For a claim that can lower the charge.
constexpr std::size_t tasks_per_query = 2000;

using Asked = TaskSighting::Asked;
using Found = TaskSighting::Found;
using Unread = TaskSighting::Unread;

bool awaits_relief(const Task& task, const Controller& controller) {
  return std::ranges::any_of(task.runs(), [&](const Run& run) {
    const bool is_start_undated = run.doubts_setup() && run.ended_by_itself();
    const Timestamp since = std::max(run.until(), controller.silent_until);
    return (is_start_undated || run.unheard_from()) && controller.now - since < relief_patience;
  });
}

bool needs_claims(const Task& task) {
  if (task.outcome()) return false;
  return task.is_quiet() ? !task.finding() : has_doubtful_live_run(task);
}

// The tenant can write anything there.
ImageDigests new_digests(const Job& job, const Claims& claims) {
  constexpr std::string_view start = "sha256:";
  ImageDigests found;
  for (const std::string& image : images_of(job.request().spec)) {
    const auto digest = claims.images.find(image);
    if (digest != claims.images.end() && !job.reported().images.contains(image) &&
        digest->second.starts_with(start) && is_sha256(digest->second.substr(start.size())))
      found.insert(*digest);
  }
  return found;
}

}  // namespace

std::vector<TaskIndex> TaskFinisher::conclude(Job& job) {
  std::vector<TaskIndex> ended;
  if (disk_watch_.holds_up(job)) return ended;
  const bool unsent = never_sent(job);
  if (!to_fence_early(job).empty()) to_fence_.insert(job.row().digest);
  if (job.attempt_in_flight() || (!unsent && !job.seen.in_view)) return ended;
  for (auto& [index, task] : job.tasks()) {
    if (task.outcome() || (unsent && !stop_of(job, task))) continue;
    const bool was_preempted = !task.runs().empty() && task.runs().back().was_preempted();
    if (auto outcome = unsent ? end_if_unclaimed(job, task, {}) : conclude(job, task)) {
      // Its note has only now shown that it failed by itself.
      if (was_preempted && !task.runs().back().was_preempted() && disk_watch_.holds_up(job)) break;
      disk_watch_.excuse_if_broken(job, task, *outcome);
      tell_of_unseen_start(job, task, *outcome);
      outcome->images = std::exchange(job.inspection.unreported_images, {});
      task.end(std::move(*outcome));
      ended.push_back(index);
    } else if (needs_claims(task)) {
      wanted_.insert(job.row().digest);
    }
  }
  return ended;
}

bool TaskFinisher::claims_overdue(const Job& job) const {
  return job.inspection.late_since &&
         clock_.ticks() - *job.inspection.late_since >= claims_patience;
}

std::optional<Status> TaskFinisher::conclude(Job& job, Task& task) {
  if (!job.seen.in_view || !task.is_quiet()) return std::nullopt;
  const Controller& controller = *slurm_.controller;
  const auto claim = task.finding() ? task.finding()->claim : std::nullopt;
  if (claim && !claim->fenced &&
      task.expect_run({claim->token, claim->slurm_job_id, claim->restart})) {
    jobs_.await_view(job);  // It may have landed since the last view.
    return std::nullopt;
  }
  if (accounting_.holds_up(task) || std::ranges::any_of(task.runs(), &Run::awaits_nodes))
    return std::nullopt;
  workspace_watch_.note_open_stall(task);
  if (!task.finding()) {
    const bool may_end = claims_overdue(job) && !awaits_relief(task, controller);
    if (!may_end || !judge_without_claims(job, task, controller)) return std::nullopt;
    for (Run& run : task.runs()) {
      if (run.ran_out()) run.free_unseen();
    }
    workspace_watch_.note_hangs(task);
    return judge_without_claims(job, task, controller);
  }

  learn_from_claim(job, task, *task.finding());
  workspace_watch_.note_hangs(task);
  Verdict verdict = judge(job, task, *task.finding(), controller);
  std::get<Found>(task.seen.claims).never_started = verdict.kind == Verdict::Kind::never_started;
  if (verdict.kind == Verdict::Kind::ended) return std::move(verdict.status);
  if (verdict.kind == Verdict::Kind::needs_note) {
    const Timestamp looked_at = task.finding()->asked_at;
    if (!task.seen.noteless_since) task.seen.noteless_since = looked_at;
    if (looked_at - *task.seen.noteless_since >= site_.config.metering.lost_after) {
      return std::move(verdict.status);
    }
    job.inspection.next_at = clock_.ticks() + recheck_interval;
  }
  if (!task.needs_attempt()) task.seen.claims = Unread{};
  return std::nullopt;
}

// Slurm may start a job in the moment that it can be reached again, before any cancel does.
std::vector<TaskIndex> TaskFinisher::to_fence_early(const Job& job) const {
  std::vector<TaskIndex> tasks;
  const auto is_out_of_reach = [&](const Attempt& attempt) {
    return !attempt.is_superseded() && (!attempt.slurm_job() || slurm_.outage.active());
  };
  if ((job.attempt_in_flight() && !job.attempt_in_flight()->is<Attempt::Submitting>()) ||
      std::ranges::none_of(job.attempts(), is_out_of_reach)) {
    return tasks;
  }
  for (const auto& [index, task] : job.tasks()) {
    if (stop_of(job, task) && !task.outcome() && !task.seen.fenced_early && task.runs().empty() &&
        tasks.size() < tasks_per_query)
      tasks.push_back(index);
  }
  return tasks;
}

void TaskFinisher::fence_early(Job& job) {
  const std::vector<TaskIndex> tasks = to_fence_early(job);
  if (tasks.empty() || !is_on(Guard::fence)) return;
  for (const TaskIndex index : tasks) job.task(index).seen.fenced_early = true;
  workspace_.inspect({folder_of(job.row()), tasks, tasks},
                     [this, tasks, digest = job.row().digest,
                      tenant = job.row().tenant](const Result<Claims>& claims) {
                       note_answer(tenant, claims);
                       Job* fenced = jobs_.touch(digest);
                       if (!fenced) return;
                       for (const TaskIndex index : tasks)
                         fenced->task(index).seen.fenced_early = claims.has_value();
                     });
}

void TaskFinisher::note_answer(const std::string& tenant, const Result<Claims>& claims) {
  Outage& outage =
      outages_.try_emplace(tenant, fmt::format("the workspace of tenant {}", tenant), Seconds{10})
          .first->second;
  if (claims) {
    outage.recovered(clock_.ticks());
  } else {
    outage.failed(claims.error(), clock_.ticks());
  }
}

void TaskFinisher::act() {
  std::erase_if(to_fence_, [&](const Digest& digest) {
    const Job* job = jobs_.find(digest);
    if (!job) return true;
    const auto outage = outages_.find(job->row().tenant);
    if (outage != outages_.end() && !outage->second.may_try(clock_.ticks())) return false;
    jobs_.annotate(*job, [this](Job& ending) { fence_early(ending); });
    return true;
  });
  std::erase_if(wanted_, [&](const Digest& digest) {
    const Job* job = jobs_.find(digest);
    if (!job || !job->seen.in_view || job->attempt_in_flight()) return true;
    bool asked = false;
    jobs_.annotate(*job, [&](Job& wanted) { asked = inspect_if_due(wanted); });
    return asked;
  });
}

bool TaskFinisher::inspect_if_due(Job& job) {
  JobInspection& inspection = job.inspection;
  const auto outage = outages_.find(job.row().tenant);
  const bool is_out = outage != outages_.end() && outage->second.active();
  if (is_out && !inspection.late_since) inspection.late_since = clock_.ticks();
  if (inspection.is_under_way || clock_.ticks() < inspection.next_at ||
      (is_out && !outage->second.may_try(clock_.ticks()))) {
    return false;
  }
  inspect(job);
  return true;
}

void TaskFinisher::inspect(Job& job) {
  ClaimQuery query{.folder = folder_of(job.row())};
  for (auto& [index, task] : job.tasks()) {
    if (!needs_claims(task) || query.tasks.size() == tasks_per_query) continue;
    query.tasks.push_back(index);
    if (task.is_quiet()) {
      task.seen.claims = Asked{};
      if (end_if_unclaimed(job, task, *slurm_.controller)) query.fence.push_back(index);
    } else if (std::holds_alternative<Asked>(task.seen.claims)) {
      task.seen.claims = Unread{};
    }
  }
  if (query.tasks.empty()) return;
  job.inspection.is_under_way = true;
  if (!job.inspection.late_since) job.inspection.late_since = clock_.ticks();

  ClaimQuery sent = query;
  if (!is_on(Guard::fence)) sent.fence.clear();
  workspace_.inspect(std::move(sent), [this, query, digest = job.row().digest,
                                       asked_under = *slurm_.controller](Result<Claims> claims) {
    note_answer(query.folder.tenant, claims);
    Job* asked_for = jobs_.touch(digest);
    if (!asked_for) return;
    asked_for->inspection.is_under_way = false;
    if (claims) take(*asked_for, query, *claims, asked_under);
  });
}

void TaskFinisher::take(Job& job, const ClaimQuery& query, const Claims& claims,
                        const Controller& asked_under) {
  job.inspection.late_since.reset();
  job.inspection.unreported_images = new_digests(job, claims);
  std::map<TaskIndex, const Claim*> by_task;
  for (const Claim& claim : claims.claims) by_task.emplace(claim.task, &claim);

  for (const TaskIndex index : query.tasks) {
    Finding finding{.intact = claims.intact,
                    .fence_asked = std::ranges::binary_search(query.fence, index),
                    .asked_at = asked_under.now};
    if (const auto found = by_task.find(index); found != by_task.end()) {
      // The tenant can write anything there.
      const Claim& claim = *found->second;
      const auto token = parse_token(claim.token);
      if (claim.fenced || (token && token->digest == job.row().digest &&
                           std::in_range<std::uint16_t>(claim.restart))) {
        finding.claim = claim;
      } else {
        finding.intact = false;
      }
    }
    Task& task = job.task(index);
    if (std::holds_alternative<Asked>(task.seen.claims)) {
      task.seen.claims = Found{std::move(finding)};
    } else if (has_doubtful_live_run(task)) {
      learn_from_live_claim(job, task, finding, asked_under, site_.config.metering.lost_after);
      job.inspection.next_at = clock_.ticks() + recheck_interval;
    }
  }
}

std::vector<std::string> TaskFinisher::problems() const {
  std::vector<std::string> found;
  for (const auto& [tenant, outage] : outages_) {
    if (outage.active() && jobs_.active_count() > 0) found.push_back(outage.problem());
  }
  return found;
}

}  // namespace spillway
