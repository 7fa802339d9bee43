// The commands about a party's keys, and about the keys that it trusts.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

Command setup_command();
Command whoami_command();
Command login_command();
Group member_group();
Group key_group();
Group trust_group();

}  // namespace spillway::cli
