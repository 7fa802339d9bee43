// From a change in a job to a numbered report. A draft is journaled with the change that caused it.
// It is signed and numbered only once the market has shown that this journal is current: one
// restored from a backup would otherwise sign a second record with a `seq` that is taken.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/billing/meter.hpp"
#include "daemon/journal/journal.hpp"
#include "daemon/state/site.hpp"

namespace spillway {

// A status, or a reading with the record that it fills in.
struct ReportDraft {
  std::optional<StatusReport> status;
  std::optional<Reading> reading;
  std::optional<UsageRecord> blank;
};
void describe(Json& json, ReportDraft& draft);

// Appends to one market's reports, inside a transaction.
class Outbox {
 public:
  Outbox(Journal& journal, const std::string& market, MarketRow& row, const Site& site)
      : journal_(journal), market_(market), row_(row), site_(site) {}

  void seal(const ReportDraft& draft);

  // Chains and signs it. `belongs_to` is the month whose total it changes, which may be closed.
  UsageRecord append(UsageRecord record, const std::string& belongs_to);
  // Gives back `amount` of a job. `like` is one of its records, of which it keeps the names and
  // times.
  UsageRecord credit(UsageRecord like, Money amount, Goodwill goodwill,
                     const std::string& belongs_to);
  void append(Statement statement);

  // Take back what this site signed after the backup that its journal comes from.
  Result<void> take_back_record(const std::string& compact);
  Result<void> take_back_statement(const std::string& compact);

 private:
  [[nodiscard]] std::vector<std::string> handovers_for(const std::string& tenant) const;
  [[nodiscard]] Lineage own_keys() const {
    return lineage_of(site_.key.public_key(), site_.handovers);
  }

  Journal& journal_;
  const std::string& market_;
  MarketRow& row_;
  const Site& site_;
};

}  // namespace spillway
