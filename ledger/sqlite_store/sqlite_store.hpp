// The books' store in one SQLite file.
#pragma once

#include "ledger/sqlite_store/schema.hpp"
#include "ledger/store/place.hpp"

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

class SqlitePlace final : public Place {
 public:
  explicit SqlitePlace(std::string folder) : folder_(std::move(folder)) {}  // The caller locks it.

  Result<Store*> take() override;
  Result<void> keep() override { return {}; }
  void leave() override {}
  std::string durability() override { return {}; }
  Result<Room> room() override;

 private:
  std::string folder_;
  std::optional<sqlite::Database> database_;
  std::optional<SqliteStore> store_;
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
