// The operator's commands. They are declared here, for help, the man page and completion, and run
// in spillway-site: see program/.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

// The client links no config/, so spillway-site checks that this is the true default.
inline constexpr std::string_view config_path_in_help = "/etc/spillway/spillwayd.toml";

Group site_group();

}  // namespace spillway::cli
