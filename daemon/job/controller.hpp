// Slurm's side of the latest view of the queue.
#pragma once

#include <cstdint>

#include "core/base/time.hpp"

namespace spillway {

// A node tries every 15 s to tell a silent controller that a script has ended.
inline constexpr Seconds end_report_delay{20};

struct Controller {
  Timestamp now;
  Timestamp started;  // Any change means that another has taken over, perhaps after a crash.
  bool has_accounting = false;
  bool rewrites_jobs = false;
  bool has_prolog = false;
  Timestamp in_charge_since;
  std::int64_t hidden_prolog_seconds = 0;
  // The last time in which it did not answer, and so could not learn of a run's end either.
  Timestamp silent_from;
  Timestamp silent_until;
  bool ranks_by_age = false;  // It has priority/basic.
  Seconds rest{};  // How long the daemon chose to wait before this view, to spare the controller.
};

}  // namespace spillway
