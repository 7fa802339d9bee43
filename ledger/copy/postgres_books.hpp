// Moves a market into PostgreSQL, and backs up and restores one that is there.
#pragma once

#include "ledger/api.hpp"
#include "ledger/copy/tables.hpp"

namespace spillway::ledger {

struct CopyProof {
  std::vector<TableCount> tables;
  TrialBalance trial;
};

// The folder's ledger must be stopped. It is safe to repeat, and the folder then serves no more.
Result<CopyProof> move_to_postgres(const std::string& folder, const std::string& url,
                                   Timestamp now);
// Keeps a ledger from starting blank books beside a market that is elsewhere.
Result<void> check_folder(const std::string& folder, bool has_database_url);

// A backup is the same SQLite file as that of a folder. This works beside a serving ledger.
Result<void> back_up_postgres(const std::string& url, const std::string& file);
// All of its ledgers must be stopped. Returns the schema that now has the replaced books, if any.
Result<std::string> restore_postgres(const std::string& url, const std::string& file,
                                     Timestamp now);

}  // namespace spillway::ledger
