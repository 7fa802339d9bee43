// The number that an array's task has in SLURM_JOB_ID, where scripts compute with it: its job's id,
// and then its index in ten digits. The job's own scripts make and read it in the same way.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace spillway {

inline constexpr std::size_t task_number_digits = 10;  // The widest that Slurm pads a log's name.

std::string task_number(std::string_view job, std::int64_t index);

// Turns "120000000003.batch" into "12_3.batch", and leaves any other id as it is.
std::string without_task_number(std::string_view id);

}  // namespace spillway
