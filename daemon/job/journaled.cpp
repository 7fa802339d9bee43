#include "daemon/job/journaled.hpp"

#include <cstdlib>

#include "adapters/log/log.hpp"

namespace spillway {

void expect(bool holds, std::string_view what, std::source_location where) {
  if (holds) return;
  log::error("a fault in spillwayd: {} expects that {}", where.function_name(), what);
  std::abort();
}

}  // namespace spillway
