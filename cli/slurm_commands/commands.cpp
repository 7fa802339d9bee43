#include "cli/slurm_commands/commands.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "adapters/files/files.hpp"
#include "cli/framework/output.hpp"
#include "cli/framework/programs.hpp"
#include "cli/slurm_commands/flags.hpp"
#include "cli/slurm_commands/in_head.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

struct SlurmCommand {
  std::string_view name;
  int (*run)(const Words&);
};

constexpr auto table = std::to_array<SlurmCommand>({{"sbatch", sbatch},
                                                    {"srun", srun},
                                                    {"squeue", squeue},
                                                    {"scancel", scancel},
                                                    {"sacct", sacct},
                                                    {"sinfo", sinfo},
                                                    {"scontrol", scontrol},
                                                    {"sacctmgr", sacctmgr},
                                                    {"sshare", sshare},
                                                    {"salloc", salloc}});

}  // namespace

void become(Words command) {
  std::signal(SIGPIPE, SIG_DFL);
  execvp(command.front().c_str(), argv_of(command).data());
  throw Failure{Reason::invalid,
                fmt::format("cannot run {}: {}", in_quotes(command.front()), errno_text())};
}

std::vector<std::string_view> all_names() {
  std::vector<std::string_view> names(table.size());
  std::ranges::transform(table, names.begin(), &SlurmCommand::name);
  return names;
}

std::optional<int> run(std::string_view name, const Words& words) try {
  const auto* const command = std::ranges::find(table, name, &SlurmCommand::name);
  if (command == table.end()) return std::nullopt;
  forget_guard_of_real_scancel();
  const int status = command->run(words);
  flush();
  return status;
} catch (const Finished& finished) {
  return finished.status;
} catch (const Failure& failure) {
  say("error: " + to_string(failure.error));
  return 1;
}

}  // namespace spillway::cli::slurm_commands
