#include "ledger/copy/tables.hpp"

#include <fmt/format.h>

#include <set>

#include "core/crypto/crypto.hpp"

namespace spillway::ledger {
namespace {

constexpr std::size_t queued_bytes_max = std::size_t{4} << 20;

struct Table {
  std::string name;
  std::vector<std::string> columns;
  std::vector<std::string> types;  // As SQLite names them.

  [[nodiscard]] std::string select() const {
    return fmt::format("SELECT {} FROM {}", fmt::join(columns, ", "), name);
  }

  [[nodiscard]] std::string insert() const {
    std::vector<std::string> places;
    while (places.size() < columns.size()) places.push_back(fmt::format("${}", places.size() + 1));
    return fmt::format("INSERT INTO {} ({}) VALUES ({})", name, fmt::join(columns, ", "),
                       fmt::join(places, ", "));
  }
};

// Both databases know a statement again by its address.
const char* lasting(std::string sql) {
  static std::set<std::string> all;
  return all.insert(std::move(sql)).first->c_str();
}

std::vector<Table> tables_of(sqlite::Database& database) {
  std::vector<Table> tables;
  for (std::string& name :
       first_column(database.query("SELECT name FROM sqlite_schema WHERE type = 'table'"
                                   " AND name NOT LIKE 'sqlite%' ORDER BY name"))) {
    Table& table = tables.emplace_back(std::move(name));
    for (auto rows = database.query("SELECT name, type FROM pragma_table_info(?)", table.name);
         rows.next();) {
      table.columns.push_back(rows.text(0));
      table.types.push_back(rows.text(1));
    }
  }
  return tables;
}

using Cells = std::vector<std::optional<std::string>>;
using Take = std::function<void(const Cells&)>;

// Returns how many there were.
template <class AnyRows>
std::int64_t pass_on(AnyRows rows, const Table& table, const Take& take) {
  Cells cells(table.columns.size());
  std::int64_t count = 0;
  for (; rows.next(); ++count) {
    for (int column = 0; auto& cell : cells) {
      cell = rows.is_null(column) ? std::nullopt : std::optional{rows.text(column)};
      ++column;
    }
    take(cells);
  }
  return count;
}

void read(sqlite::Database& database, const Table& table, const Take& take) {
  pass_on(database.query(lasting(table.select())), table, take);
}

// A few at a time, since a row can have megabytes.
void read(postgres::Connection& connection, const Table& table, const Take& take) {
  connection.queue(
      lasting(fmt::format("DECLARE all_{} CURSOR FOR {}", table.name, table.select())));
  const char* some = lasting("FETCH 16 FROM all_" + table.name);
  while (pass_on(connection.fetch(some), table, take) > 0) {
  }
  connection.queue(lasting("CLOSE all_" + table.name));
}

std::vector<Value> values_of(const Table& table, const Cells& cells) {
  std::vector<Value> values;
  for (std::size_t at = 0; at < cells.size(); ++at) {
    const auto& cell = cells[at];
    if (table.types[at] == "INTEGER") {
      values.emplace_back(std::in_place_index<0>,
                          cell ? std::optional<std::int64_t>{std::stoll(*cell)} : std::nullopt);
    } else if (table.types[at] == "BLOB") {
      values.emplace_back(Blob{cell.value()});
    } else {
      values.emplace_back(std::in_place_index<1>, cell);
    }
  }
  return values;
}

// The rows' hashes are added up, so their order does not matter.
struct Content {
  std::int64_t rows = 0;
  std::array<std::uint64_t, 4> sum{};
  bool operator==(const Content&) const = default;
};

template <class Database>
Content content_of(Database& database, const Table& table) {
  Content content;
  read(database, table, [&](const Cells& cells) {
    std::string row;
    for (const auto& cell : cells) row += cell ? fmt::format("{}:{}", cell->size(), *cell) : "-";
    const std::string hash = sha256_hex(row);
    for (std::size_t at = 0; at < content.sum.size(); ++at)
      content.sum.at(at) += std::stoull(hash.substr(16 * at, 16), nullptr, 16);
    ++content.rows;
  });
  return content;
}

}  // namespace

void copy_to_postgres(sqlite::Database& from, postgres::Connection& to) {
  for (const Table& table : tables_of(from)) {
    const char* insert = lasting(table.insert());
    std::size_t queued = 0;
    read(from, table, [&](const Cells& cells) {
      to.queue(insert, values_of(table, cells));
      for (const auto& cell : cells) queued += cell ? cell->size() : 0;
      if (queued < queued_bytes_max) return;
      to.settle();
      queued = 0;
    });
  }
  to.run_script(R"sql(DO $$ DECLARE key record; BEGIN
  FOR key IN SELECT attrelid::regclass::text AS owner, attname FROM pg_attribute JOIN pg_class
      ON oid = attrelid WHERE relnamespace = 'spillway'::regnamespace AND attidentity <> '' LOOP
    EXECUTE format('SELECT setval(pg_get_serial_sequence(%L, %L), max(%I)) FROM %s',
                   key.owner, key.attname, key.attname, key.owner);
  END LOOP;
END $$)sql");
}

void copy_to_sqlite(postgres::Connection& from, sqlite::Database& to) {
  to.run("PRAGMA defer_foreign_keys = ON");
  for (const Table& table : tables_of(to)) {
    const char* insert = lasting(table.insert());
    read(from, table, [&](const Cells& cells) {
      sqlite::Rows row = to.query(insert);
      for (int index = 0; const auto& cell : cells) {
        // A strict table turns digits into the integer that its column wants.
        const bool is_blob = table.types[static_cast<std::size_t>(index++)] == "BLOB";
        is_blob ? row.bind(index, sqlite::Blob{cell.value()}) : row.bind(index, cell);
      }
      row.next();
    });
  }
}

Result<std::vector<TableCount>> compare(sqlite::Database& one, postgres::Connection& other) {
  std::vector<TableCount> counts;
  for (const Table& table : tables_of(one)) {
    const Content ours = content_of(one, table);
    if (const Content theirs = content_of(other, table); theirs != ours) {
      return fail(
          Reason::conflict,
          fmt::format("the table {} differs: it has {} rows in SQLite, and {} in PostgreSQL",
                      table.name, ours.rows, theirs.rows));
    }
    counts.push_back({table.name, ours.rows});
  }
  return counts;
}

}  // namespace spillway::ledger
