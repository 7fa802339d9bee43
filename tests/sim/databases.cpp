#include "tests/sim/databases.hpp"

#include <map>

namespace spillway::sim {

// Migrating a new database would take a third of a seed's time, so each thread does that once.
sqlite::Database new_database(const sqlite::Schema& schema) {
  thread_local std::map<std::int32_t, sqlite::Database> migrated;
  if (!migrated.contains(schema.application_id))
    migrated.emplace(schema.application_id, sqlite::Database::open(":memory:", schema).value());
  return copy_of(migrated.at(schema.application_id), schema);
}

sqlite::Database copy_of(sqlite::Database& database, const sqlite::Schema& schema) {
  static const std::vector<const char*> empty_scripts(64, "");
  sqlite::Schema without_tables = schema;
  without_tables.migrations = std::span{empty_scripts}.first(schema.migrations.size());
  auto copy = sqlite::Database::open(":memory:", without_tables).value();
  copy.restore(database).value();
  return copy;
}

}  // namespace spillway::sim
