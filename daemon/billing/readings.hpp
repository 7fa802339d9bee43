// Decides when a run's meter is read, and what it says. Claims play no part here.
#pragma once

#include <vector>

#include "daemon/job/job.hpp"

namespace spillway {

// The readings that have fallen due, which it notes as taken: one that closes each run that is
// over, and one each `interval` of a run that goes on. Without an interval, only the closing ones.
std::vector<Reading> take_readings(const Job& job, TaskIndex index, Task& task,
                                   const Controller& controller, std::optional<Seconds> interval);

// What the job's runs would cost if it had no ceiling.
Money accrued(const Job& job);

// The same for one task, without a run that goes on.
Money spent_on(const Job& job, const Task& task);

// A record with the job's names and terms, and no use yet.
UsageRecord blank_record(const Job& job);

}  // namespace spillway
