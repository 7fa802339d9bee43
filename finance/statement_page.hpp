#pragma once

#include <string>

#include "core/billing/statement.hpp"

namespace spillway::finance {

// "1,234.57"
std::string cents_text(std::int64_t cents);

// An HTML document that stands alone, and prints on A4 or Letter.
std::string statement_page(const Statement& statement, std::string_view compact);

// The content of that document's one style element.
std::string_view statement_style();

}  // namespace spillway::finance
