// The daemon's settings, as --config names them.
#pragma once

#include "cli/site/commands.hpp"
#include "config/config.hpp"

namespace spillway::cli {

static_assert(config_path_in_help == usual_config_path);

inline std::string config_path(const Arguments& arguments) {
  return arguments.get("--config", usual_config_path);
}
inline std::string state_dir(const Arguments& arguments) {
  return must(load_config(config_path(arguments))).site.state_dir;
}

}  // namespace spillway::cli
