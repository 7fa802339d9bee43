// What the checks found in one seed: broken promises, and the exceptions that single jobs needed.
#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "tests/sim/known_limits.hpp"

namespace spillway::sim {

enum class Promise { true_state, one_start, one_charge, verifiable_usage, signed_work };
constexpr auto names_of(Promise) {
  return words("a true final state", "at most one start", "one true charge", "usage that verifies",
               "only signed work, within limits");
}

// A known limit, and whether the job's own truth shows what causes it.
struct Cause {
  KnownLimit limit{};
  bool is_present = false;
};

// The same, for a limit that accounts for so many seconds.
struct Allowance {
  KnownLimit limit{};
  std::int64_t seconds = 0;
};

struct Violation {
  Promise promise{};
  std::string job;  // Empty if it is of no single one.
  std::string what;
};

class Findings {
 public:
  void require(Promise promise, bool holds, std::string_view otherwise);
  // Where it does not hold, the first cause that is present is granted to this job.
  void require(Promise promise, const std::string& job, bool holds, std::string_view otherwise,
               const std::vector<Cause>& causes = {});
  // Grants as many of the allowances as the excess needs, in their order.
  void require_no_excess(Promise promise, const std::string& job, std::int64_t excess,
                         std::string_view otherwise, const std::vector<Allowance>& allowances);

  std::vector<Violation> violations;
  std::set<std::tuple<KnownLimit, Promise, std::string>> exceptions;  // With the job of each.
};

}  // namespace spillway::sim
