// The commands that reach a job while it runs.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

Command signal_command();
Command exec_command();
Command forward_command();
Command top_command();
Command inside_command();  // Their other end, on the job's node.

}  // namespace spillway::cli
