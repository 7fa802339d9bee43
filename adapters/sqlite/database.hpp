// A durable SQLite database with a versioned schema. For one thread at a time.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/base/error.hpp"

namespace SQLite {  // NOLINT(readability-identifier-naming): SQLiteCpp's.
class Statement;
}

namespace spillway::sqlite {

struct Blob {
  std::string_view data;
};

struct Schema {
  std::string_view what;  // "journal", for messages.
  std::int32_t application_id = 0;
  // Script N takes the format from version N to N + 1. A released script never changes.
  std::span<const char* const> migrations;
};

// The rows of one query. The same SQL cannot be run again while they are being read.
class Rows {
 public:
  explicit Rows(SQLite::Statement& statement) : statement_(&statement) {}
  Rows(Rows&& other) noexcept : statement_(std::exchange(other.statement_, nullptr)) {}
  ~Rows();

  bool next();
  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::string text(int column) const;  // Also for a blob.

  void bind(int index, std::int64_t value);
  void bind(int index, std::string_view value);
  void bind(int index, Blob value);
  void bind(int index, std::nullopt_t);
  template <class T>
  void bind(int index, const std::optional<T>& value) {
    value ? bind(index, *value) : bind(index, std::nullopt);
  }

 private:
  SQLite::Statement* statement_;
};

inline std::vector<std::string> first_column(Rows rows) {
  std::vector<std::string> found;
  while (rows.next()) found.push_back(rows.text(0));
  return found;
}

// `query` and `run` throw when SQLite fails, so they belong inside `read` or `write`, which turn
// that into an `unavailable` error.
class Database {
 public:
  // Creates or upgrades the file, and refuses one of another kind or a newer version. An upgrade
  // first leaves a backup as PATH.before-vN, so the caller must be the only writer. The path
  // ":memory:" gives a database for tests.
  static Result<Database> open(const std::string& path, const Schema& schema);
  // Changes nothing, and works beside a running writer. A file of an older version is read through
  // a nameless copy that is upgraded, and so shows nothing that is written later.
  static Result<Database> open_to_read(const std::string& path, const Schema& schema);
  // For `back_up` and `restore` alone: its tables may be those of an older version.
  static Result<Database> open_to_copy(const std::string& path, const Schema& schema);

  // A nameless file for what would not fit into memory. Nothing of it lasts.
  static Database scratch(const char* tables);

  Database(Database&&) noexcept;
  Database& operator=(Database&&) noexcept;
  ~Database();

  // Statements are prepared once, and found again by the address of their SQL: pass a literal.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    Rows rows{prepared(sql)};
    if constexpr (sizeof...(values) > 0) {
      int index = 0;
      (rows.bind(++index, values), ...);
    }
    return rows;
  }

  // Returns the number of rows changed.
  template <class... Values>
  std::int64_t run(const char* sql, const Values&... values) {
    query(sql, values...).next();
    return changes();
  }

  // The first column of the first row, unless there is none or it is null.
  template <class... Values>
  std::optional<std::int64_t> integer(const char* sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() && !rows.is_null(0) ? std::optional{rows.integer(0)} : std::nullopt;
  }

  // Runs `work`, which returns a Result, as one transaction that is on disk before this returns. An
  // error undoes it. Inside another `write` it is a savepoint, so many can share one commit.
  template <class Work>
  std::invoke_result_t<Work> write(Work work) {
    return guarded(true, work);
  }

  template <class Work>
  std::invoke_result_t<Work> read(Work work) {
    return guarded(false, work);
  }

  // Moves the write-ahead log into the file, so that nothing that was deleted lingers in it.
  Result<void> empty_log();

  // Writes a consistent copy to a new file, for its owner alone.
  Result<void> back_up(const std::string& path);

  // Replaces the content with that of another database, which must pass SQLite's integrity check,
  // and upgrades it.
  Result<void> restore(Database& backup);

 private:
  struct Parts;
  explicit Database(std::unique_ptr<Parts> parts);

  template <class Work>
  std::invoke_result_t<Work> guarded(bool writing, Work& work) {
    std::optional<std::invoke_result_t<Work>> result;
    auto done = transact(writing, [&] { return result.emplace(work()).has_value(); });
    if (!done) return fail(std::move(done.error()));
    return std::move(*result);
  }

  Result<void> transact(bool writing, const std::function<bool()>& work);
  Result<std::int64_t> version(bool may_be_blank);
  Result<void> keep_copy();
  Result<void> migrate();
  SQLite::Statement& prepared(const char* sql);
  std::int64_t changes();

  std::unique_ptr<Parts> parts_;
};

}  // namespace spillway::sqlite
