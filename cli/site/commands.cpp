// spillway site: the operator's commands, run on the daemon's machine.
#include <fmt/format.h>

#include "cli/groups.hpp"
#include "cli/output.hpp"
#include "cli/site/site.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/socket.hpp"
#include "daemon/journal/journal.hpp"
#include "daemon/state/damage.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

template <Verb verb>
int order(const Arguments& arguments) {
  // An empty name is most often a shell variable that was not set, and must not mean everyone.
  if (arguments.has("TENANT")) must(check_party_name(arguments.get("TENANT")));
  std::string message =
      must(ask_daemon(state_dir(arguments), {verb, arguments.get("TENANT")})).message;
  message.at(0) = static_cast<char>(std::toupper(message[0]));
  print(printable(message) + ".\n");
  return 0;
}

int show_status(const Arguments& arguments) {
  const SiteStatus status = must(ask_daemon(state_dir(arguments), {Verb::status})).status.value();
  if (arguments.has("--json")) {
    print_json(status);
    return 0;
  }
  Table table;
  table.add({"Site", status.site});
  table.add({"Health", status.healthy ? "good" : "bad"});
  for (const std::string& problem : status.problems) table.add({"Problem", problem});
  for (const std::string& item : status.set_aside) table.add({"Set aside", item});
  if (!status.closed.empty()) table.add({"Closed", status.closed});
  if (!status.suspended.empty())
    table.add({"Suspended", fmt::to_string(fmt::join(status.suspended, ", "))});
  table.add({"Jobs", fmt::format("{} active of at most {}, {} waiting", status.jobs.active,
                                 status.jobs.max, status.jobs.waiting)});
  for (const MarketStatus& market : status.markets) {
    table.add({"Market", fmt::format("{}: {}, {} usage records signed, {} reports unsent",
                                     market.name, market.connected ? "connected" : "not connected",
                                     market.usage_seq, market.unsent)});
  }
  if (status.pool_users > 0)
    table.add({"Pool",
               fmt::format("{} of {} users are leased", status.leases.size(), status.pool_users)});
  for (const auto& [tenant, user] : status.leases)
    table.add({"Lease", fmt::format("{} has {}", tenant, user)});
  print(table.text());
  return 0;
}

// Returns whether it is sound.
bool report_damage(const std::string& path) {
  Journal journal = must(Journal::open_to_read(path));
  const JournalFindings findings = must(examine(journal));
  for (const std::string& item : findings.set_aside) say("set aside at " + item);
  for (const std::string& damage : findings.damage) say(fmt::format("in {}, {}", path, damage));
  if (!findings.damage.empty())
    say("spillwayd sets a damaged job aside and goes on; for other damage, restore an earlier "
        "backup");
  return findings.damage.empty();
}

int back_up(const Arguments& arguments) {
  must(Journal::back_up(state_dir(arguments), arguments.get("FILE")));
  print(fmt::format("Backed up the journal to {}\n", printable(arguments.get("FILE"))));
  return report_damage(arguments.get("FILE")) ? 0 : 1;
}

int restore(const Arguments& arguments) {
  auto aside = Journal::restore(state_dir(arguments), arguments.get("FILE"));
  if (!aside && aside.error().reason == Reason::conflict)
    aside.error().fix = "stop spillwayd first";
  const std::string folder = must(std::move(aside));
  print(fmt::format("Restored the journal from {}\n", printable(arguments.get("FILE"))));
  if (!folder.empty()) print(fmt::format("The replaced journal is in {}\n", printable(folder)));
  print("Start spillwayd: it recovers what happened since from its markets and from Slurm.\n");
  return report_damage(arguments.get("FILE")) ? 0 : 1;
}

}  // namespace

Group site_group() {
  const Parameter config = config_option();
  const Parameter tenant{optional_word, "TENANT", "Only this one"};
  return {"site",
          "Set up and look after a site",
          {{.name = "status",
            .summary = "Show the running daemon's health, jobs and unsent reports",
            .parameters = {config, json_flag()},
            .example = "spillway site status",
            .run = show_status},
           init_command(),
           enrol_command(),
           doctor_command(),
           limits_command(),
           {.name = "reload",
            .summary = "Read the config file again, as on SIGHUP; a bad one changes nothing",
            .parameters = {config},
            .example = "spillway site reload",
            .run = order<Verb::reload>},
           {.name = "drain",
            .summary = "Admit no more jobs; those in Slurm go on, and the rest wait",
            .parameters = {config},
            .example = "spillway site drain",
            .run = order<Verb::drain>},
           {.name = "suspend",
            .summary = "The same for one tenant",
            .parameters = {{word, "TENANT", "Its name"}, config},
            .example = "spillway site suspend acme",
            .run = order<Verb::suspend>},
           {.name = "resume",
            .summary = "End a drain, or a tenant's suspension",
            .parameters = {tenant, config},
            .example = "spillway site resume",
            .run = order<Verb::resume>},
           {.name = "cancel-all",
            .summary = "Cancel every market job, running or waiting, and drain",
            .parameters = {tenant, config},
            .example = "spillway site cancel-all",
            .run = order<Verb::cancel_all>,
            .details = "With a tenant, it cancels that one's jobs and suspends it. Time that has "
                       "run is charged."},
           audit_command(),
           close_command(),
           credit_command(),
           {.name = "backup",
            .summary = "Copy the journal, also while the daemon runs",
            .parameters = {{word, "FILE", "Where to write; never overwritten"}, config},
            .example = "spillway site backup journal-monday.db",
            .run = back_up},
           {.name = "restore",
            .summary = "Replace the journal with a backup, while the daemon is stopped",
            .parameters = {{word, "FILE", "What 'site backup' wrote"}, config},
            .example = "spillway site restore journal-monday.db",
            .run = restore}}};
}

}  // namespace spillway::cli
