// Works out what a run held from Slurm's records, which leave some of it out.
#pragma once

#include "daemon/job/job.hpp"

namespace spillway {

// The run's sizes, with what the record adds to them.
std::vector<Stretch> sizes_shown(const Job& job, const Run& run, const SlurmJob& row);

}  // namespace spillway
