// Times as Slurm's commands print and read them: in the local zone, since their parsers expect it.
#pragma once

#include <optional>
#include <string>

#include "cli/framework/command.hpp"
#include "core/base/time.hpp"

namespace spillway::cli::slurm_commands {

// A SLURM_TIME_FORMAT that is a strftime pattern applies.
std::string local_time(std::optional<Timestamp> time, const char* if_unknown);

// "5:07", "1:00:00" or "2-00:00:00", as squeue and sinfo have it.
std::string brief_duration(Seconds duration);

// The date and the cluster's name, which some options of squeue and sinfo put above the heading.
void print_preamble(const Arguments& arguments, Timestamp now);

// For sacct's --starttime and --endtime.
Timestamp parse_local_time(const std::string& text, Timestamp now);

}  // namespace spillway::cli::slurm_commands
