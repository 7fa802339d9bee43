#include "tests/sim/findings.hpp"

#include <algorithm>

namespace spillway::sim {

void Findings::require(Promise promise, bool holds, std::string_view otherwise) {
  require(promise, {}, holds, otherwise);
}

void Findings::require(Promise promise, const std::string& job, bool holds,
                       std::string_view otherwise, const std::vector<Cause>& causes) {
  if (holds) return;
  const auto cause = std::ranges::find_if(causes, &Cause::is_present);
  if (cause == causes.end()) {
    violations.push_back({promise, job, std::string{otherwise}});
  } else {
    exceptions.emplace(cause->limit, promise, job);
  }
}

void Findings::require_no_excess(Promise promise, const std::string& job, std::int64_t excess,
                                 std::string_view otherwise,
                                 const std::vector<Allowance>& allowances) {
  for (const auto& [limit, seconds] : allowances) {
    if (excess <= 0 || seconds <= 0) continue;
    excess -= seconds;
    exceptions.emplace(limit, promise, job);
  }
  require(promise, job, excess <= 0, otherwise);
}

}  // namespace spillway::sim
