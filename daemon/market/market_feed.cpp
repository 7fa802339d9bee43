// The part of MarketLink that takes a page of the feed into the journal: new requests, cancels,
// holds and tenants' new keys.
#include <fmt/core.h>

#include "adapters/log/log.hpp"
#include "core/base/text.hpp"
#include "daemon/market/amendment_intake.hpp"
#include "daemon/market/delegation.hpp"
#include "daemon/market/market_link.hpp"

namespace spillway {
namespace {

constexpr std::int64_t jobs_per_step = 256;
constexpr Seconds backlog_time_max{600};

Explanation tenant_cancelled() {
  return {ReasonCode::cancelled_by_tenant, "the tenant cancelled it"};
}

}  // namespace

std::vector<FeedEntry> MarketLink::take_feed() {
  staged_ = row_;
  has_open_step_ = true;
  more_work_ = false;
  repeated_ends_.clear();
  std::vector<FeedEntry> log_wishes;
  if (!inbox_) return log_wishes;
  for (const FeedEntry& entry : inbox_->entries) {
    if (entry.kind == FeedKind::logs && !entry.unreadable) {
      log_wishes.push_back(entry);
    } else {
      take_entry(entry);
    }
  }
  staged_.cursor = inbox_->cursor;
  if (inbox_->more) {
    // A market must not keep the right to date cancels back by always saying that there is more.
    if (!backlog_since_) backlog_since_ = inbox_taken_at_;
    if (inbox_taken_at_ - *backlog_since_ > backlog_time_max)
      staged_.read_at = inbox_taken_at_ - backlog_time_max;
    return log_wishes;
  }
  backlog_since_.reset();
  staged_.read_at = inbox_read_at_;
  // A market without `tenant_keys` shows a handover only on requests, even on those from before it.
  for (const FeedEntry& entry : inbox_->entries) {
    if (!supports(features_, Feature::tenant_keys)) follow_handovers(entry);
  }

  if (!caught_up_) end_unconfirmed();
  if (more_work_) return log_wishes;
  caught_up_ = true;
  // Only now does the cursor cover the returned jobs, and would show another restore.
  staged_.history_lost = staged_.handing_back = false;
  // Every request made under an older offering has now been seen.
  if (may_retire_offerings_ && offerings_.size() > 1) {
    staged_.offerings = to_json(std::vector{offerings_.back()});
  }
  return log_wishes;
}

void MarketLink::take_entry(const FeedEntry& entry) {
  if (entry.unreadable && (entry.kind != FeedKind::request || entry.signed_request.empty())) {
    const auto& [cause, text] = *entry.unreadable;
    const std::string name = sha256_hex(text);
    if (journal_.was_set_aside(name)) return;
    const std::string what = printable(
        fmt::format("an entry of market {}{} is set aside, since {}; upgrade spillwayd", name_,
                    entry.job.empty() ? "" : " about job " + in_quotes(entry.job), cause));
    journal_.set_aside(name, clock_.now(), what, text);
    audit_.add("set_aside", {}, {}, what);
    return log::warn("{}", what);
  }
  if (entry.kind == FeedKind::handover) return follow_handovers(entry);
  if (entry.kind != FeedKind::request) {
    Job* job = jobs_.load(entry.request);
    if (is_cancel(entry.kind)) {
      const Seconds waited = cancels_.steady_now() - inbox_taken_at_;
      cancels_.note(entry, inbox_time_ - entry.cancelled_at.value_or(inbox_time_) + waited,
                    row_.read_at);
    }
    if (!job || job->row().market != name_) return;
    return take_wish(*job, entry);
  }
  const Digest digest = entry.is_withheld ? entry.request : digest_of(entry.signed_request);
  if (jobs_.find(digest) || journal_.job(digest)) {
    journal_.confirm(digest);
  } else if (!entry.is_withheld) {
    take_new_request(entry, digest);
  }
  Job* job = jobs_.load(digest);
  if (entry.unreadable) return;
  if (!job) return repeat_end(entry, digest);
  job->set_held(entry.held);
  // The journal may have lost a job that this one waits for, which has ended since.
  job->note_dependency_states(entry.precedents);
  if (entry.cancelled) jobs_.stop(*job, JobState::cancelled, tenant_cancelled());
}

// A restored market can move a job here again, after it has dropped our word on it as a stranger's.
void MarketLink::repeat_end(const FeedEntry& entry, const Digest& digest) {
  const auto stored = journal_.job(digest);
  if (!stored || stored->phase != Phase::finished ||
      !peek_request(entry.signed_request).value_or(JobRequest{}).move)
    return;
  const StatusReport end{digest, clock_.now(), intact(progress_of(*stored), digest).reported};
  repeated_ends_.push_back({end});
}

Terms MarketLink::terms_for(const Digest& digest) {
  const bool history_lost = row_.history_lost || journal_.was_set_aside(digest);
  return {name_, row_.id, offerings_, history_lost, market_.notary(), clock_.now()};
}

void MarketLink::take_new_request(const FeedEntry& entry, const Digest& digest) {
  Job taken = take_request(entry, terms_for(digest), live_config_, audit_, journal_);
  taken.take_position(journal_.last_position() + 1);
  const Job& job = jobs_.add(std::move(taken));
  log::info("job {}: received from tenant {}", job.row().id, job.row().tenant);
  // The feed's later requests cannot be from before this key.
  if (entry.handovers.empty()) return;
  if (const auto key = claimed_tenant_key(entry.signed_request)) follow_handovers(entry, key);
}

void MarketLink::follow_handovers(const FeedEntry& entry, const std::optional<PublicKey>& last) {
  if (!live_config_.follow_handovers(entry.tenant, entry.handovers, last)) return;
  audit_.add("key_handed_over", entry.tenant, {},
             "to " + site_.tenant_keys.at(entry.tenant).text());
}

void MarketLink::take_wish(Job& job, const FeedEntry& entry) {
  if (entry.kind == FeedKind::hold) {
    job.set_held(entry.held);
    // A restored journal may not know that the job lies held in Slurm.
    if (job.row().history_lost) job.note_holds();
  } else if (entry.kind == FeedKind::cancel_task) {
    if (Task* task = job.find_task(entry.task)) task->request_stop(tenant_cancelled());
  } else if (entry.kind == FeedKind::amend) {
    take_amendment(job, entry, terms_for(entry.request), site_, journal_);
  } else if (entry.kind == FeedKind::withdraw) {
    job.set_leaving(job.request().move.has_value());
  } else if (entry.kind == FeedKind::orphaned) {
    jobs_.stop(job, JobState::cancelled,
               {ReasonCode::head_ended, "its workflow's head was cancelled or failed"});
  } else if (entry.kind == FeedKind::cancel) {
    jobs_.stop(job, JobState::cancelled, tenant_cancelled());
  } else {
    jobs_.stop(job, JobState::cancelled, {ReasonCode::closed_by_market, "the market closed it"});
  }
  slurm_.view_wanted |= !never_sent(job);
}

// The whole feed has been read again and did not offer these, so the market has either ended them
// or forgotten them. Nobody would pay for them.
void MarketLink::end_unconfirmed() {
  const auto digests = journal_.unconfirmed(name_, jobs_per_step);
  for (const Digest& digest : digests) {
    journal_.confirm(digest);
    if (const Job* job = jobs_.load(digest)) {
      jobs_.stop(*job, JobState::cancelled,
                 {ReasonCode::closed_by_market, "the market no longer has it as an open job"});
    }
  }
  more_work_ = std::ssize(digests) == jobs_per_step;
}

void MarketLink::expire_waiting() {
  if (!open() || clock_.ticks() < next_expiry_check_) return;
  const auto digests = journal_.expired(name_, *agreed_time(), jobs_per_step);
  for (const Digest& digest : digests) jobs_.load(digest);
  if (std::ssize(digests) < jobs_per_step) next_expiry_check_ = clock_.ticks() + Seconds{1};
}

}  // namespace spillway
