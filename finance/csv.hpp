// CSV by RFC 4180, which a spreadsheet opens without running any of it.
#pragma once

#include <string>
#include <vector>

#include "core/billing/payment.hpp"
#include "core/billing/usage.hpp"

namespace spillway::finance {

// Each cell with its column's name. Numbers stand as they are, and all else passes through `text`.
using Cells = std::vector<std::pair<const char*, std::string>>;

std::string text(std::string_view value);
std::string exact_text(std::string_view value);  // For programs: a spreadsheet might run it.
std::string header_of(const Cells& cells);
std::string row_of(const Cells& cells);

// Without it Excel takes the file for the local code page.
inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

Cells cells_of(const Payment& payment);

std::string csv_header();
std::string csv_row(const UsageRecord& record);

}  // namespace spillway::finance
