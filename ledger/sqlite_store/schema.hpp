// The books' tables in SQLite, and the migrations that lead to them.
#pragma once

#include "adapters/sqlite/database.hpp"

namespace spillway::ledger {

const sqlite::Schema& schema();

}  // namespace spillway::ledger
