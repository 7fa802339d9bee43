#include "cli/all_commands.hpp"

#include "cli/chain/commands.hpp"
#include "cli/files/commands.hpp"
#include "cli/finance/commands.hpp"
#include "cli/inside/commands.hpp"
#include "cli/jobs/commands.hpp"
#include "cli/keys/commands.hpp"
#include "cli/ledger/commands.hpp"
#include "cli/site/commands.hpp"
#include "cli/slurm_commands/commands.hpp"
#include "cli/submit/commands.hpp"

namespace spillway::cli {

std::vector<Group> all_commands() {
  return {{.commands = {setup_command(), whoami_command(), submit_command(), resubmit_command(),
                        update_command(), translate_command(), jobs_command(), show_command(),
                        cancel_command(), hold_command(), release_command(), wait_command(),
                        logs_command(), get_command(), signal_command(), exec_command(),
                        forward_command(), top_command()}},
          files_group(),
          {.commands = {offers_command(), balance_command(), account_command(), payments_command(),
                        billing_command(), statements_command(), invoices_command(),
                        login_command(), slurm_commands::shims_command()}},
          mail_group(),
          member_group(),
          usage_group(),
          key_group(),
          trust_group(),
          ledger_group(),
          site_group(),
          chain_group(),
          {.commands = {manual_command(), completion_command(), inside_command()}}};
}

}  // namespace spillway::cli
