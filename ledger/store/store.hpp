// All that the books need of a database: statements and transactions. For one thread at a time.
//
// The books write only SQL that means the same in SQLite 3.40 and PostgreSQL 15, and their
// tests run on both. A store brings its own tables, migrations and
// backups, and its tables keep to these rules:
//  - A column holds 64-bit integers, text or bytes. A truth value is the integer 0 or 1.
//  - Text is compared byte by byte, and `lower` changes only ASCII letters.
//  - A key `id` or `number` that an INSERT leaves out gets a value above all others in its table.
//  - Transfers, records, statements and the audit can be neither changed nor deleted. No trigger
//    does more.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "core/base/error.hpp"

namespace spillway::ledger {

// One statement, with $1, $2 and so on for its values. It is fixed when the program is compiled, so
// no input can become a part of it, and a store can know it again by its address.
class Sql {
 public:
  consteval Sql(const char* text) : text_(text) {  // NOLINT(*-explicit-*): it stands for a literal.
    const std::string_view verb = std::string_view{text}.substr(0, 7);
    if (verb != "SELECT " && verb != "INSERT " && verb != "UPDATE " && verb != "DELETE ")
      throw std::logic_error("any other statement belongs to a store");
  }

  [[nodiscard]] const char* text() const { return text_; }

 private:
  const char* text_;
};

struct Blob {
  std::string_view data;
};

// A null has a type too, since some databases fix the types when they prepare a statement.
using Value = std::variant<std::optional<std::int64_t>, std::optional<std::string_view>, Blob>;

// The rows of one query. The same statement cannot be run again while they are being read.
class Rows {
 public:
  class Cursor {
   public:
    virtual ~Cursor() = default;
    virtual bool next() = 0;
    [[nodiscard]] virtual bool is_null(int column) const = 0;
    [[nodiscard]] virtual std::int64_t integer(int column) const = 0;
    [[nodiscard]] virtual std::string text(int column) const = 0;
  };

  explicit Rows(std::unique_ptr<Cursor> cursor) : cursor_(std::move(cursor)) {}

  bool next() { return cursor_->next(); }
  [[nodiscard]] bool is_null(int column) const { return cursor_->is_null(column); }
  // A null reads as 0.
  [[nodiscard]] std::int64_t integer(int column) const { return cursor_->integer(column); }
  // Also for bytes, and for an integer's digits. A null reads as empty text.
  [[nodiscard]] std::string text(int column) const { return cursor_->text(column); }

 private:
  std::unique_ptr<Cursor> cursor_;
};

std::vector<std::string> first_column(Rows rows);
std::vector<std::int64_t> numbers_in(Rows rows);  // The same, for integers.

// Statements throw when the database fails, so they belong inside `read` or `write`, which turn
// that into an error.
class Store {
 public:
  enum class Access { read, write };

  virtual ~Store() = default;

  template <class... Values>
  Rows query(Sql sql, const Values&... values) {
    return execute(sql, std::array<Value, sizeof...(values)>{value_of(values)...});
  }

  template <class... Values>
  void run(Sql sql, const Values&... values) {
    perform(sql, std::array<Value, sizeof...(values)>{value_of(values)...});
  }

  // The first column of the first row, unless there is none or it is null.
  template <class... Values>
  std::optional<std::int64_t> integer(Sql sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() && !rows.is_null(0) ? std::optional{rows.integer(0)} : std::nullopt;
  }

  // Runs `work`, which returns a Result, as one transaction that is durable before this returns. An
  // error undoes it. Inside another `write` it is a savepoint, so many can share one commit.
  template <class Work>
  std::invoke_result_t<Work> write(Work work) {
    return result_of(Access::write, work);
  }

  template <class Work>
  std::invoke_result_t<Work> read(Work work) {
    return result_of(Access::read, work);
  }

  // The two calls that a store implements. A statement has had all of its effect after the first
  // `next`. A transaction sees no other's changes, and an error of `work` is passed on.
  virtual Rows execute(Sql sql, std::span<const Value> values) = 0;
  virtual Result<void> transact(Access access, const std::function<Result<void>()>& work) = 0;
  // Nobody reads its rows, so a store may put it off. It then fails later in its transaction.
  virtual void perform(Sql sql, std::span<const Value> values) { execute(sql, values).next(); }
  // A hint for a store that is far away: these are about to run, and each starts with a SELECT. It
  // may run each up to there, and ask for all of those rows at once.
  virtual void read_ahead(std::initializer_list<std::function<void()>>) {}

 private:
  static Value value_of(std::int64_t number) { return Value{std::in_place_index<0>, number}; }
  static Value value_of(std::string_view text) { return Value{std::in_place_index<1>, text}; }
  static Value value_of(Blob bytes) { return bytes; }
  template <class T>
  static Value value_of(const std::optional<T>& value) {
    constexpr std::size_t kind = std::is_integral_v<T> ? 0 : 1;
    return value ? value_of(*value) : Value{std::in_place_index<kind>};
  }

  template <class Work>
  std::invoke_result_t<Work> result_of(Access access, Work& work) {
    std::optional<std::invoke_result_t<Work>> result;
    auto done = transact(access, [&]() -> Result<void> {
      if (!result.emplace(work())) return fail(std::move(result->error()));
      return {};
    });
    if (!done) return fail(std::move(done.error()));
    return std::move(*result);
  }
};

}  // namespace spillway::ledger
