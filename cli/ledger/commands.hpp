// The commands of the market's admin.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

Group ledger_group();
Command export_books_command();
std::vector<Command> oversight_commands();

}  // namespace spillway::cli
