// Each group of commands has a file of its own, and a place in main.cpp.
#pragma once

#include "cli/command.hpp"
#include "cli/finance/finance.hpp"

namespace spillway::cli {

Group submit_group();
Command translate_command();
Group job_group();
Group log_group();
Group results_group();
Group files_group();
Group market_group();
Command login_command();
Command shims_command();
Group member_group();
Group key_group();
Group trust_group();
Group ledger_group();
Group site_group();
Group chain_group();
Group manual_group();

std::vector<Group> all_groups();

}  // namespace spillway::cli
