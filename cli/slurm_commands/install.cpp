// spillway shims
#include <fmt/format.h>

#include <filesystem>

#include "cli/framework/connection.hpp"
#include "cli/framework/programs.hpp"
#include "cli/framework/retry.hpp"
#include "cli/slurm_commands/commands.hpp"
#include "cli/slurm_commands/flags.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

namespace fs = std::filesystem;

// Slurm's own commands, above all, must survive a wrong DIR.
void check_free(const fs::path& link, const fs::path& program) {
  const fs::file_status found = fs::symlink_status(link);
  if (!fs::exists(found) ||
      (fs::is_symlink(found) && fs::read_symlink(link).filename() == program.filename()))
    return;
  throw Failure{Reason::conflict, fmt::format("{} exists, and is not Spillway's", link.string()),
                "name a folder of the shims' own"};
}

void install(const fs::path& folder, bool for_head) try {
  const fs::path program = own_program();
  std::vector<fs::path> links;
  for (const std::string_view name : all_names()) links.push_back(folder / name);
  if (for_head) links.push_back(folder / "spillway");
  for (const fs::path& link : links) check_free(link, program);
  fs::create_directories(folder);
  for (const fs::path& link : links) {
    fs::remove(link);
    fs::create_symlink(program, link);
  }
} catch (const fs::filesystem_error& error) {
  throw Failure{Reason::invalid,
                fmt::format("cannot install into {}: {}", folder.string(), error.code().message()),
                "name a folder that you can write to"};
}

// Otherwise the head would idle, at its tenant's cost, while each of its submits failed.
void check_ledger_is_reachable() try {
  auto client = connect({});
  must(Retry{Seconds{20}, Seconds{20}}([&] { return client.whoami(); }));
} catch (Failure& failure) {
  if (failure.error.reason == Reason::unauthenticated) throw;
  failure.error.cause =
      "the workflow cannot start, since this compute node cannot reach the ledger: " +
      failure.error.cause;
  failure.error.fix = "tell the site's operator";
  throw;
}

[[noreturn]] void run_with_shims(Words command, const fs::path& folder) {
  const std::string path =
      fmt::format("{}:{}", fs::absolute(folder).string(), environment_variable("PATH"));
  setenv("PATH", path.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  become(std::move(command));
}

int install_shims(const Arguments& arguments) {
  const Words& words = arguments.unparsed;
  if (words.size() == 1 && (words[0] == "--help" || words[0] == "-h")) {
    print(arguments.help);
    return 0;
  }
  if (words.empty() || words[0].empty() || words[0].starts_with('-') ||
      (words.size() > 1 && (words[1] != "--" || words.size() == 2))) {
    say("name one folder; see `spillway shims --help`");
    return 2;
  }
  const bool for_head = words[0] == folder_in_head();
  install(words[0], for_head);
  if (for_head) check_ledger_is_reachable();
  if (words.size() > 1) run_with_shims({words.begin() + 2, words.end()}, words[0]);
  print(fmt::format(
      "Installed sbatch, squeue and Slurm's other commands. Put {} first on your PATH.\n",
      printable(fs::absolute(words[0]).string())));
  return 0;
}

}  // namespace

Command shims_command() {
  return {
      .name = "shims",
      .summary = "Install sbatch, squeue and Slurm's other commands as front ends to the market",
      .example = "spillway shims ~/market && export PATH=~/market:$PATH",
      .run = install_shims,
      .details =
          "spillway shims DIR [-- COMMAND...]\n\n"
          "With a COMMAND, it goes on to run that with DIR first on PATH.",
      .parses_itself = true};
}

}  // namespace spillway::cli::slurm_commands
