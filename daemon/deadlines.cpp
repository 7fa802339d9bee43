#include "daemon/deadlines.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/admission/rules.hpp"

namespace spillway {
namespace {

constexpr std::chrono::days clock_disagreement_max{1};

Timestamp expiry_of(const Context& context, const Job& job) {
  return postponed(job.request.expires_at, job.posted_at, context.site.config.maintenance);
}

// A hold has no end of its own, and would keep the job's escrow for ever.
bool is_only_held(const Job& job) {
  return job.in_view && is_hold(job.queue_reason) && !is_running(job);
}

void expire(Context& context, Job& job) {
  if (has_started(job)) {
    if (!is_only_held(job)) return;
    return context.stop(
        job, JobState::cancelled,
        fmt::format("it was held in Slurm past its expiry at {}", to_rfc3339(job.row.expires_at)));
  }
  if (job.row.phase == Phase::waiting && !never_sent(job)) {
    // It may have started in the time that a restored journal lacks.
    context.jobs.set_phase(job, Phase::active);
    return context.await_view(job);
  }
  // Only what is known not to have started can expire.
  const bool unsent = job.flight != Flight::none && job.flight != Flight::submitting;
  const bool waits = job.in_view && context.slurm_answers() &&
                     std::ranges::any_of(job.tasks, [](const auto& entry) {
                       return entry.second.queued || entry.second.needs_attempt;
                     });
  if (!never_sent(job) && !unsent && !waits) return;
  const std::string& why = job.reported.reason;
  context.stop(job, JobState::cancelled,
               fmt::format("it expired at {} before it could start{}{}",
                           to_rfc3339(job.row.expires_at), why.empty() ? "" : ": ", why));
}

void limit_queue_time(Context& context, Job& job) {
  if (!job.in_view || !context.slurm_answers()) return;
  const Timestamp now = context.controller->now;
  const bool queued =
      std::ranges::any_of(job.tasks, [](const auto& entry) { return entry.second.queued; });
  const bool counts = queued && !is_hold(job.queue_reason) && !is_running(job);
  if (counts != job.queued_since.has_value()) {
    job.queued_since = counts ? std::optional{now} : std::nullopt;
    job.dirty = true;
  }
  const Config& config = context.site.config;
  const auto most = counts ? queue_time_of(config, job.row) : std::nullopt;
  if (!most) return;
  // Short tasks can come and go between two views.
  Timestamp since = *job.queued_since;
  for (const auto& [index, task] : job.tasks) {
    for (const Run& run : task.runs) since = run.start ? std::max(since, run.until) : since;
  }
  if (now <= postponed(since + *most, since, config.maintenance)) return;
  context.stop(job, JobState::cancelled,
               fmt::format("it was in Slurm's queue for longer than the site's limit of {}: {}",
                           format_duration(*most), job.reported.reason));
}

}  // namespace

bool is_expired(const Context& context, const Job& job, std::optional<Timestamp> agreed) {
  const Timestamp expiry = expiry_of(context, job);
  if (agreed && *agreed >= expiry) return true;
  // A market that holds its clock back must not keep a request alive for ever.
  return context.controller && std::min(context.ports.clock.now(), context.controller->now) >=
                                   expiry + clock_disagreement_max;
}

void enforce_deadlines(Context& context, Job& job, std::optional<Timestamp> agreed) {
  if (job.stop) return;
  const Timestamp expiry = expiry_of(context, job);
  job.dirty |= std::exchange(job.row.expires_at, expiry) != expiry;
  if (is_expired(context, job, agreed)) expire(context, job);
  limit_queue_time(context, job);
}

}  // namespace spillway
