// Closes months and credits jobs, on the operator's order.
//
// A close has two steps. The first only stops more records from being billed in the month. The
// command line then adds the month up from the journal, which can take a while, and has each sum
// signed. Either step may be repeated.
#pragma once

#include "daemon/admin/command.hpp"
#include "daemon/admin/statement_draft.hpp"
#include "daemon/market/market_link.hpp"

namespace spillway {

class MonthClose {
 public:
  MonthClose(const Clock& clock, Journal& journal, const Site& site, const SlurmView& slurm)
      : clock_(clock), journal_(journal), site_(site), slurm_(slurm) {}

  // Returns what to tell the operator, or a draft as JSON.
  Result<std::string> obey(const AdminCommand& command, MarketLink& link);

 private:
  // One market's books, inside a transaction.
  struct Books {
    const MarketLink& link;
    Outbox& outbox;
    MarketRow& row;
  };

  struct Charges {
    std::optional<UsageRecord> last;
    Money total;
    std::map<std::string, Money, std::greater<>> by_month;
  };

  Statement draft(const MarketLink& link, const StatementOrder& order);

  // Each gives empty text for what was done before.
  Result<std::string> close(const Books& books, const std::string& period);
  Result<std::string> sign(const Books& books, const std::string& text);
  Result<std::string> credit(const Books& books, const std::string& text);
  Charges charges_of(const Books& books, const std::string& job);

  const Clock& clock_;
  Journal& journal_;
  const Site& site_;
  const SlurmView& slurm_;
};

}  // namespace spillway
