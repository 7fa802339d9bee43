// Every command of `spillway`. docs/contributor/architecture.md says how to add one.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

// In the order of the help.
std::vector<Group> all_commands();

Command manual_command();
Command completion_command();

}  // namespace spillway::cli
