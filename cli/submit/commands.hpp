// The commands that lead to a posted job.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

Command submit_command();
Command resubmit_command();
Command update_command();
Command translate_command();
Command offers_command();

}  // namespace spillway::cli
