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

bool is_rival(const Run& run) {
  return is_live(run) && run.eviction == Eviction::none && run.seconds > rival_seconds;
}

bool has_doubtful_live_run(const Task& task) {
  return std::ranges::count_if(task.runs, is_rival) > 1 ||
         std::ranges::any_of(task.runs,
                             [](const Run& run) { return is_live(run) && run.node_silent; });
}

bool needs_claims(const Task& task) {
  if (task.outcome) return false;
  return is_quiet(task) ? !task.finding && !task.needs_attempt : has_doubtful_live_run(task);
}

}  // namespace

std::vector<TaskIndex> Inspector::conclude(Job& job) {
  std::vector<TaskIndex> ended;
  const bool unsent = never_sent(job);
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
  if (archivist_.holds_up(task)) return std::nullopt;
  if (!task.finding) {
    return claims_overdue(job) ? judge_without_claims(job, task, controller) : std::nullopt;
  }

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

void Inspector::act() {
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

  context_.ports.workspace.inspect(query, [this, query, digest = job.row.digest,
                                           asked_under =
                                               *context_.controller](Result<Claims> claims) {
    const std::string& tenant = query.folder.tenant;
    Outage& outage =
        outages_.try_emplace(tenant, fmt::format("the workspace of tenant {}", tenant), Seconds{10})
            .first->second;
    if (claims) {
      outage.recovered(context_.ticks());
    } else {
      outage.failed(claims.error(), context_.ticks());
    }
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
      check_live_runs(task, finding, asked_under);
      job.inspection_at = context_.ticks() + recheck_interval;
    }
  }
}

void Inspector::check_live_runs(Task& task, const Finding& finding,
                                const Controller& asked_under) const {
  const auto holds_claim = [&](const Run& run) {
    return finding.claim && finding.claim->token == run.token &&
           finding.claim->slurm_job_id == run.id;
  };
  const auto rank = [&](const Run& run) {
    return std::tuple{is_rival(run), holds_claim(run), run.seconds};
  };
  const Run* const keeper = &*std::ranges::max_element(task.runs, {}, rank);

  for (Run& run : task.runs) {
    if (is_live(run) && run.node_silent) {
      // With no word from the node, a note or a missing claim still gives away most such runs.
      const bool may_be_alive = !finding.intact || (holds_claim(run) && !finding.claim->note);
      learn_presence(task, run, may_be_alive, asked_under,
                     context_.site.config.metering.lost_after);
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
