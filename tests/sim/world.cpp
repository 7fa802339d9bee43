#include "tests/sim/world.hpp"

#include <fmt/core.h>

namespace spillway::sim {

void World::note(const std::string& what, const std::string& detail) {
  ++tally[what];
  if (verbose_) fmt::print(stderr, "{:>10} ms  {} {}\n", ticks_.count(), what, detail);
}

void World::require(bool holds, const std::string& broken_promise) {
  if (holds) return;
  note("VIOLATION", broken_promise);
  violations.push_back(broken_promise);
}

}  // namespace spillway::sim
