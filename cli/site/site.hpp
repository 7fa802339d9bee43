// The operator's commands that have a file of their own.
#pragma once

#include "cli/command.hpp"
#include "config/config.hpp"

namespace spillway::cli {

inline Parameter config_option() {
  return {Parameter::Kind::option, "--config",
          std::string{"The daemon's settings ("} + usual_config_path + ")", "FILE"};
}
inline std::string config_path(const Arguments& arguments) {
  return arguments.get("--config", usual_config_path);
}
inline std::string state_dir(const Arguments& arguments) {
  return must(load_config(config_path(arguments))).site.state_dir;
}

Command init_command();
Command enrol_command();
Command doctor_command();
Command limits_command();
Command audit_command();
Command close_command();
Command credit_command();

}  // namespace spillway::cli
