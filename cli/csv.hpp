// Usage records as CSV (RFC 4180).
#pragma once

#include <string>

#include "core/usage.hpp"

namespace spillway::cli {

// Each ends with CRLF.
std::string csv_header();
std::string csv_row(const UsageRecord& record);

}  // namespace spillway::cli
