// The commands about jobs that have been posted.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

Command jobs_command();
Command show_command();
Command cancel_command();
Command hold_command();
Command release_command();
Command wait_command();
Command logs_command();
Group mail_group();

}  // namespace spillway::cli
