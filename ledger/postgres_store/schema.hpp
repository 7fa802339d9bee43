// The books' tables in PostgreSQL, in the schema `spillway`.
#pragma once

#include "ledger/postgres_store/connection.hpp"

namespace spillway::ledger::postgres {

// 0 where there are none. A newer version than this program's is refused.
Result<std::int64_t> version_of(Connection& connection);
// Makes or upgrades them, inside the caller's transaction.
Result<void> migrate(Connection& connection);

}  // namespace spillway::ledger::postgres
