// The file in which an accountant maps the ledger's accounts to those of their own books.
#pragma once

#include "finance/journal.hpp"

namespace spillway::cli {

Result<finance::AccountNames> parse_account_names(std::string_view text, const std::string& path);

}  // namespace spillway::cli
