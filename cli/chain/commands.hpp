// The commands of a customer of the VirtEngine chain.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

Group chain_group();

// Its parts that have a file of their own.
std::vector<Command> chain_key_commands();
std::vector<Command> chain_submit_commands();

}  // namespace spillway::cli
