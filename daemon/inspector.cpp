#include "daemon/inspector.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/archivist.hpp"
#include "daemon/job/evidence.hpp"
#include "daemon/job/verdict.hpp"

namespace spillway {
namespace {

constexpr Seconds recheck_interval{1};
// After this, a hung file system no longer holds up a result that Slurm is sure of.
constexpr Seconds claims_patience{5};
constexpr std::size_t tasks_per_query = 2000;
// A run that loses its claim exits at once.
constexpr std::int64_t rival_seconds = 10;
// After a restart of the controller, a run without a claim may be one whose prolog takes its time.
constexpr std::chrono::minutes prolog_patience{10};
constexpr std::int64_t pings_before_doubt = 2;

bool is_rival(const Run& run) {
  return is_live(run) && run.eviction == Eviction::none &&
         run.seconds - run.setup_seconds > rival_seconds;
}

bool has_doubtful_live_run(const Task& task) {
  return std::ranges::count_if(task.runs, is_rival) > 1 ||
         std::ranges::any_of(task.runs, [](const Run& run) {
           return is_live(run) && (run.node_silent || (!run.preparing && doubts_setup(run)));
         });
}

bool holds_claim(const Run& run, const Finding& finding) {
  return finding.claim && finding.claim->token == run.token &&
         finding.claim->slurm_job_id == run.id;
}

bool needs_claims(const Task& task) {
  if (task.outcome) return false;
  return is_quiet(task) ? !task.finding && !task.needs_attempt : has_doubtful_live_run(task);
}

}  // namespace

std::vector<TaskIndex> Inspector::conclude(Job& job) {
  std::vector<TaskIndex> ended;
  const bool unsent = never_sent(job);
  if (!to_fence_early(job).empty()) to_fence_.insert(job.row.digest);
  if (job.flight != Flight::none || (!unsent && !job.in_view)) return ended;
  for (auto& [index, task] : job.tasks) {
    if (task.outcome || (unsent && !stop_of(job, task))) continue;
    task.outcome = unsent ? end_if_unclaimed(job, task, {}) : conclude(job, task);
    if (task.outcome) {
      task.dirty = true;
      ended.push_back(index);
    } else if (needs_claims(task)) {
      wanted_.insert(job.row.digest);
    }
  }
  return ended;
}

bool Inspector::claims_overdue(const Job& job) const {
  return job.claims_late_since && context_.ticks() - *job.claims_late_since >= claims_patience;
}

std::optional<Status> Inspector::conclude(Job& job, Task& task) {
  if (!job.in_view || !is_quiet(task)) return std::nullopt;
  const Controller& controller = *context_.controller;
  if (task.finding && task.finding->claim && !task.finding->claim->fenced &&
      expect_claimed_run(task, Claim{*task.finding->claim})) {
    context_.await_view(job);  // It may have landed since the last view.
    return std::nullopt;
  }
  const auto awaits_nodes = [](const Run& run) { return run.node_checks > 0; };
  if (archivist_.holds_up(task) || std::ranges::any_of(task.runs, awaits_nodes))
    return std::nullopt;
  if (!task.finding) {
    return claims_overdue(job) ? judge_without_claims(job, task, controller) : std::nullopt;
  }

  learn_from_claim(job, task, *task.finding);
  Verdict verdict = judge(job, task, *task.finding, controller);
  task.needs_attempt = verdict.kind == Verdict::Kind::never_started;
  if (verdict.kind == Verdict::Kind::ended) return std::move(verdict.status);
  if (verdict.kind == Verdict::Kind::needs_note) {
    const Timestamp looked_at = task.finding->asked_at;
    if (!task.noteless_since) task.noteless_since = looked_at;
    if (looked_at - *task.noteless_since >= context_.site.config.metering.lost_after) {
      return std::move(verdict.status);
    }
    job.inspection_at = context_.ticks() + recheck_interval;
  }
  if (!task.needs_attempt) task.finding.reset();
  return std::nullopt;
}

// Slurm may start a job in the moment that it can be reached again, before any cancel does.
std::vector<TaskIndex> Inspector::to_fence_early(const Job& job) const {
  std::vector<TaskIndex> tasks;
  const auto is_out_of_reach = [&](const Attempt& attempt) {
    return !attempt.superseded && (!attempt.job || context_.slurm.active());
  };
  if ((job.flight != Flight::none && job.flight != Flight::submitting) ||
      std::ranges::none_of(job.attempts, is_out_of_reach)) {
    return tasks;
  }
  for (const auto& [index, task] : job.tasks) {
    if (stop_of(job, task) && !task.outcome && !task.fenced_early && task.runs.empty() &&
        tasks.size() < tasks_per_query)
      tasks.push_back(index);
  }
  return tasks;
}

void Inspector::fence_early(Job& job) {
  const std::vector<TaskIndex> tasks = to_fence_early(job);
  if (tasks.empty()) return;
  for (const TaskIndex index : tasks) job.tasks.at(index).fenced_early = true;
  context_.ports.workspace.inspect({folder_of(job.row), tasks, tasks},
                                   [this, tasks, digest = job.row.digest,
                                    tenant = job.row.tenant](const Result<Claims>& claims) {
                                     note_answer(tenant, claims);
                                     Job* fenced = context_.jobs.find(digest);
                                     if (!fenced) return;
                                     for (const TaskIndex index : tasks)
                                       fenced->tasks.at(index).fenced_early = claims.has_value();
                                     context_.jobs.touch(*fenced);
                                   });
}

void Inspector::note_answer(const std::string& tenant, const Result<Claims>& claims) {
  Outage& outage =
      outages_.try_emplace(tenant, fmt::format("the workspace of tenant {}", tenant), Seconds{10})
          .first->second;
  if (claims) {
    outage.recovered(context_.ticks());
  } else {
    outage.failed(claims.error(), context_.ticks());
  }
}

void Inspector::act() {
  std::erase_if(to_fence_, [&](const Digest& digest) {
    Job* job = context_.jobs.find(digest);
    if (!job) return true;
    const auto outage = outages_.find(job->row.tenant);
    if (outage != outages_.end() && !outage->second.may_try(context_.ticks())) return false;
    fence_early(*job);
    return true;
  });
  std::erase_if(wanted_, [&](const Digest& digest) {
    Job* job = context_.jobs.find(digest);
    if (!job || !job->in_view || job->flight != Flight::none) return true;
    const auto outage = outages_.find(job->row.tenant);
    if (outage != outages_.end() && outage->second.active() && !job->claims_late_since) {
      job->claims_late_since = context_.ticks();
    }
    if (job->inspecting || context_.ticks() < job->inspection_at ||
        (outage != outages_.end() && !outage->second.may_try(context_.ticks()))) {
      return false;
    }
    inspect(*job);
    return true;
  });
}

void Inspector::inspect(Job& job) {
  ClaimQuery query{.folder = folder_of(job.row)};
  for (auto& [index, task] : job.tasks) {
    if (!needs_claims(task) || query.tasks.size() == tasks_per_query) continue;
    query.tasks.push_back(index);
    task.inspecting = is_quiet(task);
    if (task.inspecting && end_if_unclaimed(job, task, *context_.controller))
      query.fence.push_back(index);
  }
  if (query.tasks.empty()) return;
  job.inspecting = true;
  if (!job.claims_late_since) job.claims_late_since = context_.ticks();

  context_.ports.workspace.inspect(query,
                                   [this, query, digest = job.row.digest,
                                    asked_under = *context_.controller](Result<Claims> claims) {
                                     note_answer(query.folder.tenant, claims);
                                     Job* asked_for = context_.jobs.find(digest);
                                     if (!asked_for) return;
                                     asked_for->inspecting = false;
                                     context_.jobs.touch(*asked_for);
                                     if (claims) take(*asked_for, query, *claims, asked_under);
                                   });
}

void Inspector::take(Job& job, const ClaimQuery& query, const Claims& claims,
                     const Controller& asked_under) {
  job.claims_late_since.reset();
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
      if (claim.fenced || (token && token->digest == job.row.digest &&
                           std::in_range<std::uint16_t>(claim.restart))) {
        finding.claim = claim;
      } else {
        finding.intact = false;
      }
    }
    Task& task = job.tasks.at(index);
    if (std::exchange(task.inspecting, false)) {
      task.finding = std::move(finding);
    } else if (has_doubtful_live_run(task)) {
      check_live_runs(job, task, finding, asked_under);
      if (std::ranges::none_of(task.runs,
                               [](const Run& run) { return is_live(run) && run.preparing; }))
        learn_setup_from_claim(task, finding);
      job.inspection_at = context_.ticks() + recheck_interval;
    }
  }
}

// With no word from the node, a note or a missing claim gives most dead runs away, and a wrapper
// that does not answer a ping the rest.
void Inspector::judge_presence(const Job& job, Task& task, Run& run, const Finding& finding,
                               const Controller& asked_under) const {
  const Seconds patience = context_.site.config.metering.lost_after;
  if (!finding.intact) return learn_presence(task, run, true, asked_under, patience);
  const bool holds = holds_claim(run, finding);
  if (asked_under.has_prolog &&
      (!finding.claim || (holds && finding.claim->restart < run.restart))) {
    run.node_silent = false;
    if (asked_under.now - std::max(*run.start, asked_under.in_charge_since) < prolog_patience)
      return;
  } else if (std::exchange(run.preparing, false)) {
    task.dirty = true;
    run.launched = holds;
    run.node_silent = false;  // No prolog keeps it, so from now on its node's word counts.
    return;
  } else if (holds && !finding.claim->note) {
    if (!run.pulse) run.pulse = finding.claim->alive_at;
    const Attempt* attempt = find_attempt(job, run.token);
    if (!attempt || !attempt->answers_pings || run.pulse != finding.claim->alive_at) {
      return learn_presence(task, run, true, asked_under, patience);
    }
    if (run.state == SlurmState::suspended) {
      run.pings = 0;
      run.gone_since.reset();
    }
    run.node_silent = false;
    if (run.pings < pings_before_doubt) return;
  }
  learn_presence(task, run, false, asked_under, patience);
}

void Inspector::check_live_runs(const Job& job, Task& task, const Finding& finding,
                                const Controller& asked_under) const {
  const auto rank = [&](const Run& run) {
    return std::tuple{is_rival(run), holds_claim(run, finding), run.seconds};
  };
  const Run* const keeper = &*std::ranges::max_element(task.runs, {}, rank);

  for (Run& run : task.runs) {
    if (is_live(run) && run.node_silent) {
      judge_presence(job, task, run, finding, asked_under);
    } else if (is_rival(run) && &run != keeper && !is_suspect(run, asked_under)) {
      run.eviction = Eviction::second_run;
      task.dirty = true;
    }
  }
}

std::vector<std::string> Inspector::problems() const {
  std::vector<std::string> found;
  for (const auto& [tenant, outage] : outages_) {
    if (outage.active() && context_.jobs.active_count() > 0) found.push_back(outage.problem());
  }
  return found;
}

}  // namespace spillway
