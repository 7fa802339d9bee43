// The accountant's commands that have a file of their own.
#pragma once

#include "cli/command.hpp"

namespace spillway::cli {

Command export_command();
Command report_command();
Command verify_command();
Command reconcile_command();
Command export_books_command();
Command account_command();
Command statements_command();

}  // namespace spillway::cli
