#include "cli/groups.hpp"

namespace spillway::cli {

std::vector<Group> all_groups() {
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
