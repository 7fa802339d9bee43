// Keeps an array within its --max-cost. A task is let start only if what is spent, and a full run
// of each task that runs or may start, leaves room for a full run of its own.
#pragma once

#include "daemon/job/job.hpp"

namespace spillway {

struct Funded {
  bool any = false;
  Explanation exhausted;  // Why no further task can ever start, if that is so.
};

// How often the ceiling pays for a full run of every task, by --runs or by --ceiling.
std::int64_t paid_runs_of(const Job& job);

// What it has cost, and a full run of each task that may still start without more funds.
Money worst_case_of(const Job& job);

// It needs a current view of the job.
Funded fund_tasks(Job& job);

}  // namespace spillway
