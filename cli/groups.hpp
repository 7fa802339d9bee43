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

inline std::vector<Group> all_groups() {
  return {submit_group(),
          job_group(),
          log_group(),
          results_group(),
          files_group(),
          market_group(),
          {.commands = {account_command(), statements_command(), login_command(), shims_command()}},
          member_group(),
          {"usage",
           "Export, add up, verify and reconcile signed usage",
           {export_command(), report_command(), verify_command(), reconcile_command()}},
          key_group(),
          trust_group(),
          ledger_group(),
          site_group(),
          chain_group(),
          manual_group()};
}

}  // namespace spillway::cli
