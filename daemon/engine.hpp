// The daemon's logic, with the outside world behind ports. Replies change only memory; each step
// then decides, commits all of it at once, and only after that acts.
#pragma once

#include <map>
#include <memory>

#include "daemon/admin/status.hpp"
#include "daemon/archivist.hpp"
#include "daemon/dispatcher.hpp"
#include "daemon/housekeeper.hpp"
#include "daemon/inspector.hpp"
#include "daemon/log_shipper.hpp"
#include "daemon/market_link.hpp"
#include "daemon/sequencer.hpp"
#include "daemon/stager.hpp"
#include "daemon/watcher.hpp"

namespace spillway {

class Engine {
 public:
  // Picks up where the journal left off. `site` must outlive the engine.
  static Result<std::unique_ptr<Engine>> start(const Site& site, Ports ports);

  // Call it after any reply, and else once the time that it returns has passed.
  Millis step();

  // Journals what the last replies changed, and starts nothing. Returns whether that worked.
  bool save();

  Result<SiteStatus> status();

 private:
  Engine(const Site& site, Ports ports);

  void decide();
  void advance(Job& job);
  void expire(Job& job);
  void report(Job& job);
  void survey();
  [[nodiscard]] const MarketLink* link_of(const std::string& market) const;
  [[nodiscard]] bool is_expired(const Job& job) const;

  Context context_;
  std::map<std::string, MarketLink> links_;
  Watcher watcher_;
  Archivist archivist_;
  Inspector inspector_;
  Dispatcher dispatcher_;
  LogShipper logs_;
  Sequencer sequencer_;
  Stager stager_;
  Housekeeper housekeeper_;

  Outage journal_outage_{"the journal", Seconds{2}};
  std::map<std::string, std::vector<Draft>> drafts_;  // By market, until they are committed.
  bool surveying_ = false;
  Ticks survey_at_{};
  std::vector<std::string> offer_problems_;
};

}  // namespace spillway
