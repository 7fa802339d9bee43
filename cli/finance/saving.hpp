// Signed statements and their pages as files. None ever changes, so one that is there can stay.
#pragma once

#include "core/billing/statement.hpp"

namespace spillway::cli {

void save_statement(const std::string& folder, const Statement& statement,
                    const std::string& compact);

// With its statement.
void save_invoice(const std::string& folder, const Statement& statement, const Invoice& invoice,
                  const std::string& compact);

}  // namespace spillway::cli
