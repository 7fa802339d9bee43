// spillway site backup and restore
#include <fmt/format.h>

#include "cli/framework/output.hpp"
#include "cli/site/program/commands.hpp"
#include "cli/site/program/config_file.hpp"
#include "core/base/text.hpp"
#include "daemon/journal/journal.hpp"
#include "daemon/state/damage.hpp"

namespace spillway::cli {
namespace {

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

}  // namespace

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

}  // namespace spillway::cli
