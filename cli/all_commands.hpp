// To add a command: write it in its group's folder, in a file of its name, and declare it in that
// folder's commands.hpp. Then list it in its group or, if it has none, in all_commands.cpp. Help,
// the man page and completion follow from that. One that needs the daemon's settings, its journal
// or Slurm does its work in site/program/.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

// In the order of the help.
std::vector<Group> all_commands();

Command manual_command();
Command completion_command();

}  // namespace spillway::cli
