#include "daemon/admission/deadlines.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/admission/rules.hpp"
#include "daemon/job/withdrawal.hpp"

namespace spillway {
namespace {

constexpr std::chrono::days clock_disagreement_max{1};

// A hold has no end of its own, and would keep the job's escrow for ever.
bool is_only_held(const Job& job) {
  return job.seen.in_view && is_hold(job.seen.queue_reason) && !is_running(job) &&
         !job.seen.awaits_nice && !is_deferred(job);
}

}  // namespace

Timestamp Deadlines::expiry_of(const Job& job) const {
  return postponed(job.request().expires_at, job.progress().posted_at, site_.config.maintenance);
}

void Deadlines::expire(Job& job) {
  if (has_started(job)) {
    if (!is_only_held(job)) return;
    return jobs_.stop(
        job, JobState::cancelled,
        {ReasonCode::expired, fmt::format("it was held in Slurm past its expiry at {}",
                                          to_rfc3339(job.row().expires_at))});
  }
  // It may have started in the time that a restored journal lacks.
  if (job.phase() == Phase::waiting && !never_sent(job)) return jobs_.look_for(job);
  // Only what is known not to have started can expire.
  const bool unsent =
      job.attempt_in_flight() && !job.attempt_in_flight()->is<Attempt::Submitting>();
  const bool waits = job.seen.in_view && slurm_.answers() &&
                     std::ranges::any_of(job.tasks(), [](const auto& entry) {
                       return entry.second.is_queued() || entry.second.needs_attempt();
                     });
  if (!never_sent(job) && !unsent && !waits) return;
  const std::string& why = job.reported().reason;
  jobs_.stop(job, JobState::cancelled,
             {ReasonCode::expired,
              fmt::format("it expired at {} before it could start{}{}",
                          to_rfc3339(job.row().expires_at), why.empty() ? "" : ": ", why)});
}

void Deadlines::withdraw(Job& job) {
  if (is_too_late_to_leave(job)) return job.set_leaving(false);
  // A journal that was copied back need not know that, so only Slurm and the claims can tell.
  if (never_sent(job)) job.doubt_history();
  if (job.phase() == Phase::waiting) return jobs_.look_for(job);
  if (!can_be_withdrawn(job) || !slurm_.answers()) return;
  jobs_.stop(job, JobState::cancelled,
             {ReasonCode::withdrawn, "the site gave it up unstarted, so that it could move"});
}

void Deadlines::limit_queue_time(Job& job) {
  if (!job.seen.in_view || !slurm_.answers()) return;
  const Timestamp now = slurm_.controller->now;
  const bool queued =
      std::ranges::any_of(job.tasks(), [](const auto& entry) { return entry.second.is_queued(); });
  const bool counts =
      queued && (!is_hold(job.seen.queue_reason) || is_deferred(job)) && !is_running(job);
  if (counts != job.progress().queued_since.has_value())
    job.note_queued(counts ? std::optional{now} : std::nullopt);
  const Config& config = site_.config;
  const auto most = counts ? queue_time_of(config, job.row()) : std::nullopt;
  if (!most) return;
  // Short tasks can come and go between two views.
  Timestamp since = *job.progress().queued_since;
  for (const auto& [index, task] : job.tasks()) {
    for (const Run& run : task.runs()) since = run.start() ? std::max(since, run.until()) : since;
  }
  if (now <= postponed(since + *most, since, config.maintenance)) return;
  jobs_.stop(job, JobState::cancelled,
             {ReasonCode::queue_time_limit,
              fmt::format("it was in Slurm's queue for longer than the site's limit of {}: {}",
                          format_duration(*most), job.reported().reason)});
}

bool Deadlines::is_expired(const Job& job, std::optional<Timestamp> agreed) const {
  const Timestamp expiry = expiry_of(job);
  if (agreed && *agreed >= expiry) return true;
  // A market that holds its clock back must not keep a request alive for ever.
  return slurm_.controller &&
         std::min(clock_.now(), slurm_.controller->now) >= expiry + clock_disagreement_max;
}

void Deadlines::enforce(Job& job, std::optional<Timestamp> agreed) {
  if (job.stop()) return;
  job.postpone_expiry(expiry_of(job));
  if (is_expired(job, agreed)) expire(job);
  if (job.progress().is_leaving) withdraw(job);
  limit_queue_time(job);
}

}  // namespace spillway
