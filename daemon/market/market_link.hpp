// The conversation with one market: a greeting, then the offering, the feed and the outbox. After
// any failure it starts again from the greeting, which is where a restored backup shows.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "daemon/billing/head_signer.hpp"
#include "daemon/billing/late_cancels.hpp"
#include "daemon/billing/outbox.hpp"
#include "daemon/market/intake.hpp"
#include "daemon/market/market_status.hpp"
#include "daemon/state/audit_log.hpp"
#include "daemon/state/job_table.hpp"

namespace spillway {

class MarketLink {
 public:
  // Inside a transaction.
  MarketLink(const Clock& clock, Journal& journal, LiveConfig& live_config, SlurmView& slurm,
             JobTable& jobs, AuditLog& audit, std::string name, Market& market);

  void offer(const Offering& offering) { wanted_ = offering; }

  // The terms that were published last, also by an earlier process.
  [[nodiscard]] const Offering* last_terms() const {
    return offerings_.empty() ? nullptr : &offerings_.back();
  }

  // Inside the step's transaction. `take_feed` returns the entries that ask for logs.
  std::vector<FeedEntry> take_feed();
  void expire_waiting();
  void seal(const std::vector<ReportDraft>& drafts);

  void committed();

  // Outside a step. It is a transaction of its own.
  Result<void> write(const std::function<Result<void>(Outbox&, MarketRow&)>& work);
  Result<std::string> sign_head(const std::string& tenant);
  void follow_from_start();  // The journal has already forgotten the cursor.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string currency() const { return currency_; }
  void act();

  // The site has lately seen all that the market wants ended, so it may start the rest.
  [[nodiscard]] bool open() const;
  // The earlier of the two sides' clocks, so that one clock that steps expires nothing.
  [[nodiscard]] std::optional<Timestamp> agreed_time() const;
  // Some use is not yet in the signed records, so budgets cannot be judged.
  [[nodiscard]] bool has_unsealed() const { return more_drafts_ || !may_sign_; }

  // Unknown while the market is out of touch.
  [[nodiscard]] std::optional<bool> has_feature(Feature feature) const {
    return greeted_ ? std::optional{supports(features_, feature)} : std::nullopt;
  }
  [[nodiscard]] bool has_lost_history() const { return row_.history_lost; }
  [[nodiscard]] const std::string& market_id() const { return row_.id; }
  [[nodiscard]] bool has_work() const {
    return more_work_ || more_drafts_ || more_to_count_ || cancels_.has_work();
  }
  // Another daemon serves the site, so this one must leave its jobs alone.
  [[nodiscard]] bool is_displaced() const { return displaced_at_.has_value(); }
  [[nodiscard]] const Outage& outage() const { return outage_; }
  MarketStatus status();
  [[nodiscard]] Backlog backlog() const { return market_.backlog(); }

 private:
  enum class Call { greet, publish, follow, report };

  void greet();
  Result<void> check(const Greeting& greeting);
  void take_back_records(const Greeting& greeting);
  void note_displacement(const Error& error);
  void welcome(const Greeting& greeting);
  void ask_for_lost_jobs(const Greeting& greeting, std::int64_t after);
  void hand_back(const Greeting& greeting, std::int64_t after, std::deque<JobLabel> lost);
  std::optional<ReturnedJob> returned_form(const JobLabel& job);
  Result<void> save(const MarketRow& row);
  Result<void> reread_feed(MarketRow row, bool history_lost);
  void publish();
  void follow();
  void deliver();
  void take_entry(const FeedEntry& entry);
  void repeat_end(const FeedEntry& entry, const Digest& digest);
  Terms terms_for(const Digest& digest);
  void take_new_request(const FeedEntry& entry, const Digest& digest);
  void follow_handovers(const FeedEntry& entry, const std::optional<PublicKey>& last = {});
  void take_wish(Job& job, const FeedEntry& entry);
  void end_unconfirmed();
  void failed(Call call, const Error& error);
  void succeeded(Call call);
  void heard(Timestamp markets_time);
  [[nodiscard]] Timestamp markets_time() const;

  const Clock& clock_;
  Journal& journal_;
  LiveConfig& live_config_;
  const Site& site_;
  SlurmView& slurm_;
  JobTable& jobs_;
  AuditLog& audit_;
  std::string name_;
  Market& market_;
  Outage outage_;
  Call failed_call_ = Call::greet;

  MarketRow row_;
  MarketRow staged_;  // What `row_` becomes if the step commits.
  std::vector<Offering> offerings_;
  std::optional<Offering> wanted_;
  std::optional<Offering> sent_;
  std::string currency_;
  Features features_;  // The market's.
  LateCancels cancels_;
  HeadSigner heads_;
  Timestamp inbox_read_at_;  // By `LateCancels::steady_now`, as is the next.
  Timestamp inbox_taken_at_;
  std::optional<Timestamp> backlog_since_;
  Timestamp inbox_time_;  // The market's time then, even if the page was delayed.
  std::optional<Ticks> displaced_at_;
  // Reports wait for the cancels that came during an outage, unless the feed keeps failing.
  bool awaits_feed_ = false;
  bool feed_is_broken_ = false;
  bool more_to_count_ = false;
  std::optional<FeedPage> inbox_;
  std::vector<ReportDraft> repeated_ends_;  // Of this step.
  std::optional<Timestamp> heard_time_;
  Ticks heard_at_{};
  Ticks next_expiry_check_{};

  bool has_open_step_ = false;  // Outside a step, that means that the last one failed.
  bool greeted_ = false;
  bool may_sign_ = false;
  bool published_ = false;
  bool caught_up_ = false;
  bool at_feeds_end_ = false;
  bool may_retire_offerings_ = false;
  bool more_work_ = false;
  bool more_drafts_ = false;
  bool greeting_ = false;
  bool publishing_ = false;
  bool following_ = false;
  bool delivering_ = false;
  std::int64_t greetings_ = 0;
  std::int64_t rereads_ = 0;
};

}  // namespace spillway
