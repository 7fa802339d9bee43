// Passes the books' calls on to a store. If LEDGER_RECORDING names a folder, it leaves there for
// sql_test.py an empty database, and the file `statements` with each one and its values' types.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "ledger/sqlite_store/sqlite_store.hpp"

namespace spillway::ledger {

class RecordingStore final : public Store {
 public:
  explicit RecordingStore(Store& store) : store_(store) {}

  Rows execute(Sql sql, std::span<const Value> values) override {
    record(sql, values);
    return store_.execute(sql, values);
  }

  void perform(Sql sql, std::span<const Value> values) override {
    record(sql, values);
    store_.perform(sql, values);
  }

  Result<void> transact(Access access, const std::function<Result<void>()>& work) override {
    return store_.transact(access, work);
  }

  void read_ahead(std::initializer_list<std::function<void()>> readers) override {
    store_.read_ahead(readers);
  }

 private:
  static std::ofstream start_recording(const std::filesystem::path& folder) {
    std::filesystem::create_directories(folder);
    std::filesystem::remove(database_in(folder));
    sqlite::Database::open(database_in(folder), schema()).value();
    return {folder / "statements"};
  }

  static void record(Sql sql, std::span<const Value> values) {
    static const char* const folder =
        std::getenv("LEDGER_RECORDING");  // NOLINT(concurrency-mt-unsafe)
    static std::set<const char*> seen;
    if (folder == nullptr || !seen.insert(sql.text()).second) return;
    static std::ofstream file = start_recording(folder);
    file << sql.text();
    for (const Value& value : values)
      file << '\t' << std::array{"bigint", "text", "bytea"}.at(value.index());
    file << '\n' << std::flush;
  }

  Store& store_;
};

}  // namespace spillway::ledger
