// Databases in memory.
#pragma once

#include "adapters/sqlite/database.hpp"

namespace spillway::sim {

sqlite::Database new_database(const sqlite::Schema& schema);
sqlite::Database copy_of(sqlite::Database& database, const sqlite::Schema& schema);

}  // namespace spillway::sim
