// Usage in the FinOps Foundation's FOCUS 1.2: one row for each meter of each record.
#pragma once

#include <string>

#include "core/billing/usage.hpp"

namespace spillway::finance {

std::string focus_header();

// It fails for a currency that is no nation's, in which FOCUS allows no bill.
Result<std::string> focus_rows(const UsageRecord& record);

// The description of the columns, which FOCUS keeps outside the data.
std::string focus_metadata();

}  // namespace spillway::finance
