#include "ledger/store/store.hpp"

namespace spillway::ledger {

std::vector<std::string> first_column(Rows rows) {
  std::vector<std::string> found;
  while (rows.next()) found.push_back(rows.text(0));
  return found;
}

std::vector<std::int64_t> numbers_in(Rows rows) {
  std::vector<std::int64_t> numbers;
  while (rows.next()) numbers.push_back(rows.integer(0));
  return numbers;
}

}  // namespace spillway::ledger
