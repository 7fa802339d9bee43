// Runs a program in a job, on this process's own input and output.
#pragma once

#include "cli/inside/job_link.hpp"

namespace spillway::cli {

struct Execution {
  std::vector<std::string> words;  // Empty for a shell.
  std::int64_t node = 0;
  bool wants_terminal = false;
};

// Returns the program's exit status, and throws a `Failure` if the stream ends before it.
int run_in_job(JobLink& link, const Execution& execution);

}  // namespace spillway::cli
