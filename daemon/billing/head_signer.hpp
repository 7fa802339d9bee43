// Signs where one market's chains of records end: for the site and for each tenant, after each new
// record and otherwise once an hour.
#pragma once

#include <set>

#include "daemon/journal/journal.hpp"
#include "daemon/state/site.hpp"

namespace spillway {

// All of it belongs inside a transaction.
class HeadSigner {
 public:
  HeadSigner(const Clock& clock, Journal& journal, const Site& site, std::string market)
      : clock_(clock), journal_(journal), site_(site), market_(std::move(market)) {}

  // Adds some of the new records to their months' counts. The caller saves the row.
  void count(MarketRow& row);
  bool has_counted_all(const MarketRow& row);

  // These need all records counted, and a transaction that only reads, so that they sign nothing
  // uncommitted. An empty tenant stands for the site.
  std::vector<std::string> take_due(const MarketRow& row);
  Result<std::string> sign(const MarketRow& row, const std::string& tenant);

  [[nodiscard]] bool has_due() const { return !due_.empty() || clock_.ticks() >= renew_at_; }
  void renew_all() { renew_at_ = {}; }

 private:
  const Clock& clock_;
  Journal& journal_;
  const Site& site_;
  std::string market_;
  std::set<std::string> due_;
  Ticks renew_at_{};
};

}  // namespace spillway
