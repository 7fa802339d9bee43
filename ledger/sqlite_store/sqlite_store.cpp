#include "ledger/sqlite_store/sqlite_store.hpp"

#include <filesystem>

#include "adapters/sqlite/backup.hpp"

namespace spillway::ledger {
namespace {

class SqliteCursor final : public Rows::Cursor {
 public:
  explicit SqliteCursor(sqlite::Rows rows) : rows_(std::move(rows)) {}

  bool next() override { return rows_.next(); }
  [[nodiscard]] bool is_null(int column) const override { return rows_.is_null(column); }
  [[nodiscard]] std::int64_t integer(int column) const override { return rows_.integer(column); }
  [[nodiscard]] std::string text(int column) const override { return rows_.text(column); }

 private:
  sqlite::Rows rows_;
};

struct Bind {
  sqlite::Rows& rows;
  int index;

  void operator()(Blob bytes) const { rows.bind(index, sqlite::Blob{bytes.data}); }
  void operator()(const auto& value) const { rows.bind(index, value); }
};

}  // namespace

Rows SqliteStore::execute(Sql sql, std::span<const Value> values) {
  sqlite::Rows rows = database_.query(sql.text());
  for (int index = 0; const Value& value : values) std::visit(Bind{rows, ++index}, value);
  return Rows{std::make_unique<SqliteCursor>(std::move(rows))};
}

Result<void> SqliteStore::transact(Access access, const std::function<Result<void>()>& work) {
  return access == Access::write ? database_.write(std::cref(work))
                                 : database_.read(std::cref(work));
}

Result<Store*> SqlitePlace::take() {
  auto opened = sqlite::Database::open(database_in(folder_), schema());
  if (!opened)
    return fail(Reason::internal, opened.error().cause, opened.error().fix);  // No wait helps.
  return &store_.emplace(database_.emplace(std::move(*opened)));
}

Result<Room> SqlitePlace::room() try {
  return Room{static_cast<std::int64_t>(std::filesystem::file_size(database_in(folder_))),
              static_cast<std::int64_t>(std::filesystem::space(folder_).available)};
} catch (const std::filesystem::filesystem_error& problem) {
  return fail(Reason::unavailable, problem.what());
}

Result<void> back_up(const std::string& folder, const std::string& file) {
  return sqlite::back_up(database_in(folder), schema(), file);
}

Result<std::string> restore(
    const std::string& folder, const std::string& file,
    const std::function<Result<void>(Store& backup, Store* replaced)>& adjust) {
  const std::string path = database_in(folder);
  return sqlite::restore(path, schema(), file, [&](const std::string& copy) -> Result<void> {
    auto copied = sqlite::Database::open(copy, schema());
    if (!copied) return fail(copied.error());
    SqliteStore backup{*copied};
    auto present = sqlite::Database::open_to_read(path, schema());
    if (!present) return adjust(backup, nullptr);
    SqliteStore replaced{*present};
    return adjust(backup, &replaced);
  });
}

}  // namespace spillway::ledger
