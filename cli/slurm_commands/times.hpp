// Times as Slurm's commands print and read them: in the local zone, since their parsers expect it.
#pragma once

#include <optional>
#include <string>

#include "core/base/time.hpp"

namespace spillway::cli::slurm_commands {

// A SLURM_TIME_FORMAT that is a strftime pattern applies.
std::string local_time(std::optional<Timestamp> time, const char* if_unknown);

// "5:07", "1:00:00" or "2-00:00:00", as squeue and sinfo have it.
std::string brief_duration(Seconds duration);

// The first line of a --long listing.
std::string date_line(Timestamp now);

// For sacct's --starttime and --endtime.
Timestamp parse_local_time(const std::string& text, Timestamp now);

}  // namespace spillway::cli::slurm_commands
