// From a change in a job to a numbered report. A draft is journaled with the change that caused it.
// It is signed and numbered only once the market has shown that this journal is current: one
// restored from a backup would otherwise sign a second record with a `seq` that is taken.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/meter.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway {

// A status, or a reading with the record that it fills in.
struct Draft {
  std::optional<StatusReport> status;
  std::optional<Reading> reading;
  std::optional<UsageRecord> blank;
};
void describe(Json& json, Draft& draft);

// Appends to one market's reports, inside a transaction.
class Outbox {
 public:
  Outbox(Journal& journal, const std::string& market, MarketRow& row, const SecretKey& key)
      : journal_(journal), market_(market), row_(row), key_(key) {}

  void seal(const Draft& draft);

  // Takes back a record that this site signed after the backup that its journal comes from.
  Result<void> take_back(const std::string& compact);

 private:
  Journal& journal_;
  const std::string& market_;
  MarketRow& row_;
  const SecretKey& key_;
};

}  // namespace spillway
