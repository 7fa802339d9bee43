// The ledger's data folder, and its backups.
#pragma once

#include <string>

#include "core/error.hpp"

namespace spillway::ledger {

std::string database_in(const std::string& folder);

// Works beside a running ledger.
Result<void> back_up(const std::string& folder, const std::string& file);

// Needs the ledger stopped. Returns the folder to which the present database went, if there was
// one.
Result<std::string> restore(const std::string& folder, const std::string& file);

}  // namespace spillway::ledger
