// Compares what a job asks of Slurm now with what its tenant signed.
#pragma once

#include "daemon/job/job.hpp"

namespace spillway {

// The throttle of an array's pending record, where it tells.
std::optional<std::int64_t> width_shown(const Job& job, const SlurmJob& row);

// In words. Empty if the record asks for no more than was signed, or granted by the site.
std::string change_beyond_request(const Job& job, const Attempt& attempt, const SlurmJob& row,
                                  Timestamp controller_started);

}  // namespace spillway
