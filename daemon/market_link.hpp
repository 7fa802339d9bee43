// The conversation with one market: a greeting, then the offering, the feed and the outbox. After
// any failure it starts again from the greeting, which is where a restored backup shows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/admin/status.hpp"
#include "daemon/context.hpp"
#include "daemon/outbox.hpp"

namespace spillway {

class MarketLink {
 public:
  // Inside a transaction.
  MarketLink(Context& context, std::string name, Market& market);

  void offer(const Offering& offering) { wanted_ = offering; }

  // Inside the step's transaction. `take_feed` returns the entries that ask for logs.
  std::vector<FeedEntry> take_feed();
  void expire_waiting();
  void seal(const std::vector<Draft>& drafts);

  void committed();

  // Outside a step. It is a transaction of its own.
  Result<void> write(const std::function<Result<void>(Outbox&, MarketRow&)>& work);
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string currency() const { return currency_; }
  void act();

  // The site has lately seen all that the market wants ended, so it may start the rest.
  [[nodiscard]] bool open() const;
  // The earlier of the two sides' clocks, so that one clock that steps expires nothing.
  [[nodiscard]] std::optional<Timestamp> agreed_time() const;
  // Some use is not yet in the signed records, so budgets cannot be judged.
  [[nodiscard]] bool has_unsealed() const { return more_drafts_ || !may_sign_; }

  [[nodiscard]] bool has_lost_history() const { return row_.history_lost; }
  [[nodiscard]] bool has_work() const { return more_work_ || more_drafts_; }
  [[nodiscard]] const Outage& outage() const { return outage_; }
  MarketStatus status();
  [[nodiscard]] Backlog backlog() const { return market_.backlog(); }

 private:
  enum class Call { greet, publish, follow, report };

  void greet();
  Result<void> check(const Greeting& greeting);
  void take_back_records(const Greeting& greeting);
  void welcome(const Greeting& greeting);
  Result<void> save(const MarketRow& row);
  Result<void> reread_feed(bool history_lost, std::int64_t last_report);
  void publish();
  void follow();
  void deliver();
  void take_entry(const FeedEntry& entry);
  void take_wish(Job& job, const FeedEntry& entry);
  void end_unconfirmed();
  void failed(Call call, const Error& error);
  void succeeded(Call call);
  void heard(Timestamp markets_time);

  Context& context_;
  Journal& journal_;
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
  std::optional<FeedPage> inbox_;
  std::optional<Timestamp> heard_time_;
  Ticks heard_at_{};
  Ticks next_expiry_check_{};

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
