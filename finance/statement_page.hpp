#pragma once

#include <string>

#include "core/billing/statement.hpp"

namespace spillway::finance {

// "1,234.57"
std::string cents_text(std::int64_t cents);

// "19" or "7.7"
std::string percent_text(Money percent);

// "19%", or "not set"
std::string rate_text(const std::optional<Tax>& tax);

// HTML documents that stand alone, and print on A4 or Letter.
std::string statement_page(const Statement& statement, std::string_view compact);
std::string invoice_page(const Statement& statement, const Invoice& invoice,
                         std::string_view compact);

// The content of each one's one style element.
std::string_view statement_style();

}  // namespace spillway::finance
