// Folds one view of the controller's queue into a job.
#pragma once

#include <span>

#include "daemon/job/job.hpp"

namespace spillway {

using Rows = std::span<const SlurmJob* const>;

// Takes all of the controller's records whose token names this job and whose user is its user.
// Returns what to do about those that should not go on, or not as they are.
std::vector<Intervention> observe(Job& job, Rows rows, const Controller& controller);

// The run that the record is of, which may be a new one.
Run& record_run(const Job& job, Task& task, const SlurmJob& row, const Controller& controller);

// A restarted controller may have brought the run back from the dead, unless it came after that.
bool began_under(const Attempt& attempt, const Run& run, const Controller& controller);

}  // namespace spillway
