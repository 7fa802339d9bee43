// Usage in the FinOps Foundation's FOCUS 1.2: one row for each meter of each record, and
// for each deposit.
#pragma once

#include <string>

#include "core/billing/payment.hpp"
#include "core/billing/usage.hpp"

namespace spillway::finance {

std::string focus_header();

// These fail for a currency that is no nation's, in which FOCUS allows no bill. FOCUS wants text as
// it was given, so only `for_excel` guards it against being run.
Result<std::string> focus_rows(const UsageRecord& record, bool for_excel);
// A tenant's deposit or refund, which the market with this id took. Any other payment has no row.
Result<std::string> focus_row(const Payment& payment, const std::string& market, bool for_excel);

// The description of the columns, which FOCUS keeps outside the data.
std::string focus_metadata();

}  // namespace spillway::finance
