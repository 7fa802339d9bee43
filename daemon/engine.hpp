// The daemon's logic, with the outside world behind ports. Replies change only memory; each step
// then decides, commits all of it at once, and only after that acts.
#pragma once

#include <map>
#include <memory>

#include "daemon/archivist.hpp"
#include "daemon/author.hpp"
#include "daemon/console.hpp"
#include "daemon/disk_watch.hpp"
#include "daemon/dispatcher.hpp"
#include "daemon/housekeeper.hpp"
#include "daemon/idle_watch.hpp"
#include "daemon/inspector.hpp"
#include "daemon/log_shipper.hpp"
#include "daemon/market_link.hpp"
#include "daemon/sequencer.hpp"
#include "daemon/stager.hpp"
#include "daemon/watcher.hpp"

namespace spillway {

class Engine {
 public:
  // Picks up where the journal left off.
  static Result<std::unique_ptr<Engine>> start(const Site& site, Ports ports);

  // Call it after any reply, and else once the time that it returns has passed.
  Millis step();

  // Journals what the last replies changed, and starts nothing. Returns whether that worked.
  bool save();

  Result<SiteStatus> status();
  Result<AdminAnswer> answer(const AdminCommand& command);  // Any but a reload.

  // A reload: `check` the new file, `adopt` it, and whatever came of that, `note_reload`.
  Result<void> check(const Site& filed);
  void adopt(Site filed) { context_.regime.adopt(std::move(filed)); }
  void note_reload(const std::string& by, const Result<std::string>& outcome);

  // Whether the tenant is served from the next commit on.
  bool lease(const std::string& tenant, const PublicKey& key) {
    context_.lease(tenant, key);
    return context_.site.tenant_keys.contains(tenant);
  }

  // Nothing for a folder whose job the journal does not have.
  Result<std::optional<JobAuthor>> author_of(const std::string& tenant,
                                             const std::string& folder_name);

 private:
  Engine(const Site& site, Ports ports);

  bool set_aside_damage();  // Whether there was any.
  void notice_trouble();
  void decide();
  void advance(Job& job);
  bool knows_all_use();
  void settle();
  void report(Job& job);
  void survey();
  void offer();
  Admission& admission() { return dispatcher_.admission(); }
  [[nodiscard]] const MarketLink* link_of(const std::string& market) const;
  [[nodiscard]] std::optional<Timestamp> agreed_time(const Job& job) const;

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
  IdleWatch idle_watch_;
  DiskWatch disk_watch_;
  Console console_;

  Outage journal_outage_{"the journal", Seconds{2}};
  std::map<std::string, std::vector<Draft>> drafts_;  // By market, until they are committed.
  bool surveying_ = false;
  Ticks survey_at_{};
  Ticks stepped_at_{};
  std::optional<Cluster> cluster_;
  std::vector<std::string> offer_problems_;
  std::string reload_problem_;
  std::string trouble_;  // As the offer has it.
  Ticks working_at_ = context_.ticks();
  std::int64_t announced_ = -1;
  std::int64_t first_complete_view_ = 0;
};

}  // namespace spillway
