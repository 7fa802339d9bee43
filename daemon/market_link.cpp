#include "daemon/market_link.hpp"

#include <fmt/core.h>
#include "adapters/log/log.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "daemon/delegation.hpp"
#include "daemon/intake.hpp"

namespace spillway {
namespace {

constexpr std::size_t offerings_kept_max = 16;
constexpr std::int64_t jobs_per_step = 256;
constexpr std::int64_t drafts_per_step = 1024;
// Well within the time after which a market frees the escrow of a silent site.
constexpr std::chrono::hours silence_max{1};

// Longer than a market takes to miss a dead daemon. After that the other is alive, and this one
// must not step in whenever that restarts.
constexpr Seconds takeover_patience{60};
constexpr Seconds backlog_time_max{600};

constexpr const char* tenant_cancelled = "the tenant cancelled it";

void set_held(Job& job, bool held) { job.dirty |= std::exchange(job.held, held) != held; }

}  // namespace

MarketLink::MarketLink(Context& context, std::string name, Market& market)
    : context_(context),
      journal_(context.ports.journal),
      name_(std::move(name)),
      market_(market),
      outage_("market " + name_, Seconds{5}),
      row_(journal_.market(name_)),
      offerings_(intact(from_json<std::vector<Offering>>(row_.offerings))),
      cancels_(context, name_),
      heads_(context, name_) {}

bool MarketLink::open() const {
  return caught_up_ && (greeted_ || market_.keeps_escrow()) &&
         context_.ticks() - heard_at_ < silence_max;
}

Timestamp MarketLink::markets_time() const {
  return heard_time_.value_or(Timestamp{}) +
         std::chrono::floor<Seconds>(context_.ticks() - heard_at_);
}

std::optional<Timestamp> MarketLink::agreed_time() const {
  if (!heard_time_) return std::nullopt;
  return std::min(context_.ports.clock.now(), markets_time());
}

void MarketLink::heard(Timestamp markets_time) {
  heard_time_ = markets_time;
  heard_at_ = context_.ticks();
}

void MarketLink::failed(Call call, const Error& error) {
  if (call != Call::greet || !outage_.active()) failed_call_ = call;
  outage_.failed(error, context_.ticks());
  greeted_ = false;
}

// A market that greets us but cannot write is still out.
void MarketLink::succeeded(Call call) {
  if (call == failed_call_ && greeted_) outage_.recovered(context_.ticks());
}

std::vector<FeedEntry> MarketLink::take_feed() {
  staged_ = row_;
  more_work_ = false;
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
    journal_.set_aside(name, context_.ports.clock.now(), what, text);
    context_.audit("set_aside", {}, {}, what);
    return log::warn("{}", what);
  }
  if (entry.kind == FeedKind::handover) return follow_handovers(entry);
  if (entry.kind != FeedKind::request) {
    Job* job = context_.load(entry.request);
    if (entry.kind == FeedKind::cancel || entry.kind == FeedKind::cancel_task ||
        entry.kind == FeedKind::orphaned) {
      const Seconds waited = cancels_.steady_now() - inbox_taken_at_;
      cancels_.note(entry, inbox_time_ - entry.cancelled_at.value_or(inbox_time_) + waited,
                    row_.read_at);
    }
    if (!job || job->row.market != name_) return;
    return take_wish(*job, entry);
  }
  const Digest digest = digest_of(entry.signed_request);
  if (context_.jobs.find(digest) || journal_.job(digest)) {
    journal_.confirm(digest);
  } else {
    take_new_request(entry, digest);
  }
  Job* job = context_.load(digest);
  if (!job || entry.unreadable) return;
  set_held(*job, entry.held);
  if (entry.cancelled) context_.stop(*job, JobState::cancelled, tenant_cancelled);
}

void MarketLink::take_new_request(const FeedEntry& entry, const Digest& digest) {
  Job taken =
      take_request(entry,
                   {name_, row_.id, offerings_, row_.history_lost || journal_.was_set_aside(digest),
                    market_.notary(), context_.ports.clock.now()},
                   context_);
  taken.row.position = journal_.last_position() + 1;
  const Job& job = context_.jobs.add(std::move(taken));
  log::info("job {}: received from tenant {}", job.row.id, job.row.tenant);
  // The feed's later requests cannot be from before this key.
  if (entry.handovers.empty()) return;
  if (const auto key = claimed_tenant_key(entry.signed_request)) follow_handovers(entry, key);
}

void MarketLink::follow_handovers(const FeedEntry& entry, const std::optional<PublicKey>& last) {
  if (!context_.regime.follow_handovers(entry.tenant, entry.handovers, last)) return;
  context_.audit("key_handed_over", entry.tenant, {},
                 "to " + context_.site.tenant_keys.at(entry.tenant).text());
}

void MarketLink::take_wish(Job& job, const FeedEntry& entry) {
  if (entry.kind == FeedKind::hold) {
    set_held(job, entry.held);
    // A restored journal may not know that the job lies held in Slurm.
    job.uses_holds |= job.row.history_lost;
    job.dirty = true;
  } else if (entry.kind == FeedKind::cancel_task) {
    const auto task = job.tasks.find(entry.task);
    if (task != job.tasks.end()) request_stop(task->second, tenant_cancelled);
  } else if (entry.kind == FeedKind::orphaned) {
    context_.stop(job, JobState::cancelled, "its workflow's head was cancelled or failed");
  } else {
    context_.stop(job, JobState::cancelled,
                  entry.kind == FeedKind::cancel ? tenant_cancelled : "the market closed it");
  }
  context_.view_wanted |= !never_sent(job);
}

// The whole feed has been read again and did not offer these, so the market has either ended them
// or forgotten them. Nobody would pay for them.
void MarketLink::end_unconfirmed() {
  const auto digests = journal_.unconfirmed(name_, jobs_per_step);
  for (const Digest& digest : digests) {
    journal_.confirm(digest);
    if (Job* job = context_.load(digest)) {
      context_.stop(*job, JobState::cancelled, "the market no longer has it as an open job");
    }
  }
  more_work_ = std::ssize(digests) == jobs_per_step;
}

void MarketLink::expire_waiting() {
  if (!open() || context_.ticks() < next_expiry_check_) return;
  const auto digests = journal_.expired(name_, *agreed_time(), jobs_per_step);
  for (const Digest& digest : digests) context_.load(digest);
  if (std::ssize(digests) < jobs_per_step) next_expiry_check_ = context_.ticks() + Seconds{1};
}

void MarketLink::seal(const std::vector<Draft>& drafts) {
  Outbox outbox{journal_, name_, staged_, context_.site};
  const auto earlier =
      may_sign_ ? journal_.take_drafts(name_, drafts_per_step) : std::vector<std::string>{};
  for (const std::string& text : earlier) {
    if (const auto draft = from_json<Draft>(text);
        draft && (draft->status || (draft->reading && draft->blank))) {
      outbox.seal(*draft);
    } else {
      journal_.set_aside(sha256_hex(text), context_.ports.clock.now(),
                         "an unsent report is damaged, and is set aside", text);
    }
  }
  const bool backlog = std::ssize(earlier) == drafts_per_step;
  for (const Draft& draft : drafts) {
    if (may_sign_ && !backlog) {
      outbox.seal(draft);
    } else {
      journal_.add_draft(name_, to_json(draft));
    }
  }
  more_drafts_ = backlog;
  cancels_.watch();
  if (!has_unsealed()) cancels_.credit(outbox);
  if (staged_ != row_) journal_.save_market(name_, staged_);
}

void MarketLink::committed() {
  if (staged_.offerings != row_.offerings) offerings_ = {Offering{offerings_.back()}};
  row_ = staged_;
  cancels_.committed();
  if (!inbox_) return;
  inbox_->entries.clear();
  if (!more_work_) inbox_.reset();
}

void MarketLink::act() {
  more_to_count_ = false;
  if (!greeted_) {
    if (displaced_at_ && context_.ticks() - *displaced_at_ > takeover_patience) return;
    if (!greeting_ && outage_.may_try(context_.ticks())) greet();
    return;
  }
  publish();
  follow();
  deliver();
}

void MarketLink::publish() {
  if (!wanted_ || publishing_) return;
  wanted_->currency = currency_;
  if (offerings_.empty() || offerings_.back() != terms_of(*wanted_)) {
    // Journaled first, since a request may name it the moment that it is public.
    std::vector<Offering> offerings = offerings_;
    if (offerings.size() == offerings_kept_max) offerings.erase(offerings.begin());
    offerings.push_back(terms_of(*wanted_));
    MarketRow row = row_;
    row.offerings = to_json(offerings);
    if (auto saved = save(row); !saved) return failed(Call::publish, saved.error());
    offerings_ = std::move(offerings);
    published_ = may_retire_offerings_ = false;
    log::info("offering {} partition(s) on market {}", wanted_->partitions.size(), name_);
  }
  if (published_ && sent_ == wanted_) return;

  sent_ = wanted_;
  publishing_ = true;
  market_.publish(*wanted_, [this, greeting = greetings_](Result<void> done) {
    publishing_ = false;
    if (!done) sent_.reset();
    if (!done) return failed(Call::publish, done.error());
    published_ = greeting == greetings_;
    succeeded(Call::publish);
  });
}

void MarketLink::follow() {
  if (following_ || inbox_ || offerings_.empty() || !greeted_) return;
  following_ = true;
  const auto public_offerings = published_ ? std::optional{row_.offerings} : std::nullopt;
  const Timestamp asked_at = cancels_.steady_now();
  market_.follow(row_.cursor, at_feeds_end_, [=, this, reread = rereads_](Result<FeedPage> page) {
    following_ = false;
    feed_is_broken_ = std::exchange(awaits_feed_, false) && !page &&
                      page.error().reason != Reason::out_of_sequence;
    if (reread != rereads_) return;
    if (!page && page.error().reason == Reason::out_of_sequence && !row_.cursor.empty()) {
      log::warn("market {} has lost part of its feed, as after a restore; reading it again", name_);
      greeted_ = false;
      MarketRow row = row_;
      row.handing_back = true;
      if (auto done = reread_feed(row, false); !done) failed(Call::follow, done.error());
      return;
    }
    if (page && page->entries.size() > limits::feed_page_entries) {
      page = fail(Reason::too_large, "it sent a feed page of too many entries");
    }

    if (!page) return failed(Call::follow, page.error());
    if (!open()) caught_up_ = false;
    inbox_taken_at_ = cancels_.steady_now();
    inbox_time_ = std::max(page->now, markets_time());
    inbox_read_at_ = std::max(asked_at, inbox_taken_at_ - (inbox_time_ - page->now));
    heard(page->now);
    at_feeds_end_ = !page->more;
    may_retire_offerings_ = public_offerings == row_.offerings;
    inbox_ = std::move(*page);
    succeeded(Call::follow);
  });
}

void MarketLink::deliver() {
  const bool signs_heads = supports(features_, Feature::chain_heads);
  const bool has_reports = row_.delivered < row_.last_report;
  if (delivering_ || !greeted_ || awaits_feed_ ||
      !(has_reports || (signs_heads && heads_.has_due())))
    return;
  ReportBatch batch{.after = row_.delivered, .cursor = row_.cursor};
  const auto read = journal_.read([&]() -> Result<void> {
    batch.reports = journal_.reports_after(name_, row_.delivered);
    if (!signs_heads) return {};
    more_to_count_ = !heads_.count(row_);
    const bool is_last = batch.reports.empty() || batch.reports.back().number == row_.last_report;
    if (is_last && !more_to_count_) batch.heads = heads_.take_due(row_);
    return {};
  });
  if (!read) return failed(Call::report, read.error());
  // Numbers skip where the journal was restored, and the market was then restored too.
  if (batch.reports.empty() && batch.heads.empty()) return succeeded(Call::report);
  delivering_ = true;
  const std::int64_t last = batch.reports.empty() ? row_.delivered : batch.reports.back().number;
  market_.report(std::move(batch), [this, last, greeting = greetings_](Result<void> done) {
    delivering_ = false;
    if (!done) return failed(Call::report, done.error());
    if (greeting == greetings_) row_.delivered = last;
    succeeded(Call::report);
  });
}

Result<std::string> MarketLink::sign_head(const std::string& tenant) {
  return journal_.read([&]() -> Result<std::string> {
    if (!may_sign_ || !heads_.count(row_))
      return fail(Reason::unavailable,
                  "the site has not caught up with its market and its records yet",
                  "try again in a moment");
    return heads_.sign(row_, tenant);
  });
}

MarketStatus MarketLink::status() {
  return {.name = name_,
          .connected = greeted_ && !outage_.active(),
          .unsent = journal_.unsent_count(name_, row_.delivered) + backlog().unsent,
          .usage_seq = journal_.head(name_).seq};
}

}  // namespace spillway
