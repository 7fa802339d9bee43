// spillway site: the operator's commands, run on the daemon's machine.
#include <fmt/core.h>

#include "cli/groups.hpp"
#include "cli/output.hpp"
#include "config/config.hpp"
#include "core/text.hpp"
#include "daemon/admin/socket.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway::cli {
namespace {

std::string state_dir(const Arguments& arguments) {
  return must(load_config(arguments.get("--config"))).site.state_dir;
}

int show_status(const Arguments& arguments) {
  const SiteStatus status = must(ask_status(state_dir(arguments)));
  if (arguments.has("--json")) {
    print_json(status);
    return 0;
  }
  Table table;
  table.add({"Site", status.site});
  table.add({"Health", status.healthy ? "good" : "bad"});
  for (const std::string& problem : status.problems) table.add({"Problem", problem});
  table.add({"Jobs", fmt::format("{} active of at most {}, {} waiting", status.jobs.active,
                                 status.jobs.max, status.jobs.waiting)});
  for (const MarketStatus& market : status.markets) {
    table.add({"Market", fmt::format("{}: {}, {} usage records signed, {} reports unsent",
                                     market.name, market.connected ? "connected" : "not connected",
                                     market.usage_seq, market.unsent)});
  }
  print(table.text());
  return 0;
}

int back_up(const Arguments& arguments) {
  must(Journal::back_up(state_dir(arguments), arguments.get("FILE")));
  print(fmt::format("Backed up the journal to {}\n", printable(arguments.get("FILE"))));
  return 0;
}

int restore(const Arguments& arguments) {
  auto aside = Journal::restore(state_dir(arguments), arguments.get("FILE"));
  if (!aside && aside.error().reason == Reason::conflict)
    aside.error().fix = "stop spillwayd first";
  const std::string folder = must(std::move(aside));
  print(fmt::format("Restored the journal from {}\n", printable(arguments.get("FILE"))));
  if (!folder.empty()) print(fmt::format("The replaced journal is in {}\n", printable(folder)));
  print("Start spillwayd: it recovers what happened since from the ledger and from Slurm.\n");
  return 0;
}

}  // namespace

Group site_group() {
  const Parameter config{Parameter::Kind::required_option, "--config", "The daemon's config file",
                         "FILE"};
  return {
      "site",
      "Look after a site's daemon",
      {{.name = "status",
        .summary = "Show the running daemon's health, jobs and unsent reports",
        .parameters = {config, json_flag()},
        .example = "spillway site status --config /etc/spillway/spillwayd.toml",
        .run = show_status},
       {.name = "backup",
        .summary = "Copy the journal, also while the daemon runs",
        .parameters = {{Parameter::Kind::word, "FILE", "Where to write; never overwritten"},
                       config},
        .example = "spillway site backup journal-monday.db --config /etc/spillway/spillwayd.toml",
        .run = back_up},
       {.name = "restore",
        .summary = "Replace the journal with a backup, while the daemon is stopped",
        .parameters = {{Parameter::Kind::word, "FILE", "What 'site backup' wrote"}, config},
        .example = "spillway site restore journal-monday.db --config /etc/spillway/spillwayd.toml",
        .run = restore}}};
}

}  // namespace spillway::cli
