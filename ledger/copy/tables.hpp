// Copies the books between SQLite and PostgreSQL, table by table, and reads the copy back.
#pragma once

#include "adapters/sqlite/database.hpp"
#include "ledger/postgres_store/connection.hpp"

namespace spillway::ledger {

struct TableCount {
  std::string name;
  std::int64_t rows = 0;
};

// Each runs inside a transaction of both databases. The tables that are filled must be empty.
void copy_to_postgres(sqlite::Database& from, postgres::Connection& to);
void copy_to_sqlite(postgres::Connection& from, sqlite::Database& to);
// An error names the first table whose rows differ.
Result<std::vector<TableCount>> compare(sqlite::Database& one, postgres::Connection& other);

}  // namespace spillway::ledger
