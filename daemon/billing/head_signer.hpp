// Signs where one market's chains of records end: for the site and for each tenant, after each new
// record and otherwise once an hour.
#pragma once

#include <map>
#include <set>

#include "daemon/journal/journal.hpp"
#include "daemon/state/site.hpp"

namespace spillway {

// All of it belongs inside a transaction that only reads, so that it signs nothing uncommitted.
class HeadSigner {
 public:
  HeadSigner(const Clock& clock, Journal& journal, const Site& site, std::string market)
      : clock_(clock), journal_(journal), site_(site), market_(std::move(market)) {}

  // Counts some more of the open months' records. Returns whether it has them all.
  bool count(const MarketRow& row);

  // These need all records counted. An empty tenant stands for the site.
  std::vector<std::string> take_due(const MarketRow& row);
  Result<std::string> sign(const MarketRow& row, const std::string& tenant);

  [[nodiscard]] bool has_due() const { return !due_.empty() || clock_.ticks() >= renew_at_; }
  void renew_all() { renew_at_ = {}; }

 private:
  const Clock& clock_;
  Journal& journal_;
  const Site& site_;
  std::string market_;
  std::optional<std::int64_t> counted_through_;
  std::map<std::string, std::map<std::string, std::int64_t>> records_;  // By tenant and month.
  std::map<std::string, ChainHead> last_;
  std::set<std::string> due_;
  Ticks renew_at_{};
};

}  // namespace spillway
