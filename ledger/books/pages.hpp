// Lists that are read a page at a time.
#pragma once

#include "ledger/books/state.hpp"

namespace spillway::ledger {

// Each row gives its cursor in the first column, and `read` makes its item. The query asks for
// one row more than `items_max`, which shows whether a page follows.
template <class T, class Read>
Page<T> page_from(Rows& rows, std::int64_t items_max, Read read) {
  Page<T> page;
  for (std::string cursor; rows.next(); cursor = rows.text(0)) {
    if (std::ssize(page.items) == items_max) {
      page.next = cursor;
      break;
    }
    page.items.push_back(read());
  }
  return page;
}

std::unexpected<Error> bad_cursor(const std::string& cursor);
Result<std::int64_t> number_in_cursor(const std::string& cursor, std::int64_t for_first_page);

}  // namespace spillway::ledger
