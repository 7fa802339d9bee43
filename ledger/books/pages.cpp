#include "ledger/books/pages.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"

namespace spillway::ledger {

std::unexpected<Error> bad_cursor(const std::string& cursor) {
  return fail(Reason::invalid, fmt::format("{} is not a cursor of this list", in_quotes(cursor)),
              "pass the previous page's \"next\", or nothing for the first page");
}

Result<std::int64_t> number_in_cursor(const std::string& cursor, std::int64_t for_first_page) {
  const auto number = cursor.empty() ? for_first_page : parse_integer(cursor);
  if (!number) return bad_cursor(cursor);
  return *number;
}

}  // namespace spillway::ledger
