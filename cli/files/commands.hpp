// The commands about a tenant's files at a site.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

Command get_command();
Group files_group();

}  // namespace spillway::cli
