// sbatch's patterns for the names of a job's streams.
#pragma once

#include <string>
#include <string_view>

namespace spillway {

inline const char* default_log(bool is_array) {
  return is_array ? "slurm-%A_%a.out" : "slurm-%j.out";
}

// Puts `id` for %j, %J and %A. In an array the first two become the task's number.
std::string with_job_id(std::string_view pattern, std::string_view id, bool is_array);

}  // namespace spillway
