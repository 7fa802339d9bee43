#include "ledger/store/store.hpp"

namespace spillway::ledger {

std::vector<std::string> first_column(Rows rows) {
  std::vector<std::string> found;
  while (rows.next()) found.push_back(rows.text(0));
  return found;
}

}  // namespace spillway::ledger
