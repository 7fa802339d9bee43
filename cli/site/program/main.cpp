// spillway-site: what `spillway` becomes for a command that needs the daemon's settings, its
// journal or Slurm. It is installed with the daemon.
#include "cli/finance/commands.hpp"
#include "cli/framework/programs.hpp"
#include "cli/site/commands.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/journal_source.hpp"

namespace spillway::cli {
namespace {

template <Verb verb>
int tell(const Arguments& arguments) {
  return tell_daemon(verb, arguments);
}

template <int (*run)(const Arguments&, const RecordSource&)>
int from_journal(const Arguments& arguments) {
  return run(arguments, JournalSource{arguments});
}

// The commands as `spillway` declares them, each with what it does here.
std::vector<Group> site_program_commands() {
  const std::map<std::string, RunCommand> runs{{"site status", show_status},
                                               {"site init", init_site},
                                               {"site enrol", enrol_site},
                                               {"site doctor", run_doctor},
                                               {"site jobs", list_jobs},
                                               {"site show", show_job},
                                               {"site cancel", cancel_job},
                                               {"site report", show_report},
                                               {"site tenant add", add_tenant},
                                               {"site tenant remove", remove_tenant},
                                               {"site limits", show_or_set_limits},
                                               {"site reload", tell<Verb::reload>},
                                               {"site drain", tell<Verb::drain>},
                                               {"site suspend", tell<Verb::suspend>},
                                               {"site resume", tell<Verb::resume>},
                                               {"site cancel-all", tell<Verb::cancel_all>},
                                               {"site audit", show_audit},
                                               {"site close", close_month},
                                               {"site credit", credit_job},
                                               {"site backup", back_up},
                                               {"site restore", restore},
                                               {"usage export", from_journal<export_usage>},
                                               {"usage report", from_journal<report_usage>},
                                               {"usage reconcile", reconcile_at_site},
                                               {"statements", from_journal<list_statements>},
                                               {"invoices", from_journal<list_invoices>}};
  std::vector<Group> groups{
      site_group(), usage_group(), {.commands = {statements_command(), invoices_command()}}};
  for (Group& group : groups) {
    std::erase_if(group.commands,
                  [&](const Command& command) { return !runs.contains(path_of(group, command)); });
    for (Command& command : group.commands) command.run = runs.at(path_of(group, command));
  }
  return groups;
}

}  // namespace
}  // namespace spillway::cli

int main(int argc, char** argv) {
  using namespace spillway::cli;
  return run_main(argc, argv, [](const std::vector<std::string>& words) {
    return run_command(site_program_commands(), words);
  });
}
