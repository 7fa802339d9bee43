// The books' store in one SQLite file.
#pragma once

#include "ledger/sqlite_store/schema.hpp"
#include "ledger/store/store.hpp"

namespace spillway::ledger {

class SqliteStore final : public Store {
 public:
  // The database was opened with `schema()`, and must outlive the store.
  explicit SqliteStore(sqlite::Database& database) : database_(database) {}

  Rows execute(Sql sql, std::span<const Value> values) override;
  Result<void> transact(Access access, const std::function<Result<void>()>& work) override;

 private:
  sqlite::Database& database_;
};

inline std::string database_in(const std::string& folder) { return folder + "/ledger.db"; }

// Works beside a running ledger, and never replaces a file.
Result<void> back_up(const std::string& folder, const std::string& file);

// Replaces the folder's database with a backup, once `adjust` has changed the copy that will take
// its place. `replaced` is null if that is missing or unreadable. Returns the folder to which it
// was moved, if there was one.
Result<std::string> restore(
    const std::string& folder, const std::string& file,
    const std::function<Result<void>(Store& backup, Store* replaced)>& adjust);

}  // namespace spillway::ledger
