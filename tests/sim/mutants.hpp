// A mutant is the product with one of its guards switched off.
#pragma once

#include "daemon/job/guard.hpp"
#include "tests/sim/findings.hpp"

namespace spillway::sim {

void switch_off(Guard guard);  // Before any seed runs.
Promise promise_kept_by(Guard guard);

}  // namespace spillway::sim
