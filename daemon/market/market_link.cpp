#include "daemon/market/market_link.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/log/log.hpp"
#include "core/base/input_limits.hpp"
#include "daemon/job/guard.hpp"

namespace spillway {
namespace {

constexpr std::size_t offerings_kept_max = 16;
constexpr std::int64_t drafts_per_step = 1024;
// Well within the time after which a market frees the escrow of a silent site.
constexpr std::chrono::hours silence_max{1};

// Longer than a market takes to miss a dead daemon. After that the other is alive, and this one
// must not step in whenever that restarts.
constexpr Seconds takeover_patience{60};

}  // namespace

MarketLink::MarketLink(const Clock& clock, Journal& journal, LiveConfig& live_config,
                       SlurmView& slurm, JobTable& jobs, AuditLog& audit, std::string name,
                       Market& market)
    : clock_(clock),
      journal_(journal),
      live_config_(live_config),
      site_(live_config.site()),
      slurm_(slurm),
      jobs_(jobs),
      audit_(audit),
      name_(std::move(name)),
      market_(market),
      outage_("market " + name_, Seconds{5}),
      row_(journal_.market(name_)),
      offerings_(intact(from_json<std::vector<Offering>>(row_.offerings))),
      cancels_(clock, journal, slurm, jobs, name_),
      heads_(clock, journal, site_, name_) {}

bool MarketLink::open() const {
  return caught_up_ && (greeted_ || market_.keeps_escrow()) &&
         clock_.ticks() - heard_at_ < silence_max;
}

Timestamp MarketLink::markets_time() const {
  return heard_time_.value_or(Timestamp{}) +
         std::chrono::floor<Seconds>(clock_.ticks() - heard_at_);
}

std::optional<Timestamp> MarketLink::agreed_time() const {
  if (!heard_time_) return std::nullopt;
  return std::min(clock_.now(), markets_time());
}

void MarketLink::heard(Timestamp markets_time) {
  heard_time_ = markets_time;
  heard_at_ = clock_.ticks();
}

void MarketLink::failed(Call call, const Error& error) {
  if (call != Call::greet || !outage_.active()) failed_call_ = call;
  outage_.failed(error, clock_.ticks());
  greeted_ = false;
}

// A market that greets us but cannot write is still out.
void MarketLink::succeeded(Call call) {
  if (call == failed_call_ && greeted_) outage_.recovered(clock_.ticks());
}

void MarketLink::seal(const std::vector<ReportDraft>& drafts) {
  Outbox outbox{journal_, name_, staged_, site_};
  const auto earlier =
      may_sign_ ? journal_.take_drafts(name_, drafts_per_step) : std::vector<std::string>{};
  for (const std::string& text : earlier) {
    if (const auto draft = from_json<ReportDraft>(text);
        draft && (draft->status || (draft->reading && draft->blank))) {
      outbox.seal(*draft);
    } else {
      journal_.set_aside(sha256_hex(text), clock_.now(),
                         "an unsent report is damaged, and is set aside", text);
    }
  }
  const bool backlog = std::ssize(earlier) == drafts_per_step;
  const auto seal_or_keep = [&](const ReportDraft& draft) {
    if ((may_sign_ || !is_on(Guard::current_journal)) && !backlog) {
      outbox.seal(draft);
    } else {
      journal_.add_draft(name_, to_json(draft));
    }
  };
  std::ranges::for_each(drafts, seal_or_keep);
  // An end closes the escrow, so it must not pass the job's readings from a step that failed.
  std::ranges::for_each(repeated_ends_, seal_or_keep);
  more_drafts_ = backlog;
  cancels_.watch();
  if (!has_unsealed()) cancels_.credit(outbox);
  heads_.count(staged_);
  more_to_count_ = !heads_.has_counted_all(staged_);
  if (staged_ != row_) journal_.save_market(name_, staged_);
}

void MarketLink::committed() {
  if (staged_.offerings != row_.offerings) offerings_ = {Offering{offerings_.back()}};
  row_ = staged_;
  has_open_step_ = false;
  cancels_.committed();
  if (!inbox_) return;
  inbox_->entries.clear();
  if (!more_work_) inbox_.reset();
}

void MarketLink::act() {
  if (!greeted_) {
    if (displaced_at_ && clock_.ticks() - *displaced_at_ > takeover_patience) return;
    if (!greeting_ && outage_.may_try(clock_.ticks())) greet();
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
    const bool is_last = batch.reports.empty() || batch.reports.back().number == row_.last_report;
    if (is_last && heads_.has_counted_all(row_)) batch.heads = heads_.take_due(row_);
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
    if (!may_sign_ || !heads_.has_counted_all(row_))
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
          .usage_seq = journal_.head(name_).seq,
          .takings = backlog().takings};
}

}  // namespace spillway
