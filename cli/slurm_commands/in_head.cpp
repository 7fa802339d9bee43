#include "cli/slurm_commands/in_head.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "cli/framework/programs.hpp"

namespace spillway::cli::slurm_commands {
namespace {

std::string commands_folder() {
  return folder_in_head().empty() ? "" : environment_variable("SPILLWAY_COMMANDS");
}

}  // namespace

bool names_own_head(const std::vector<Selection>& selections) {
  return !commands_folder().empty() && selections.size() == 1 &&
         selections.front().id == environment_variable("SPILLWAY_JOB_ID");
}

void forget_guard_of_real_scancel() {
  if (environment_variable("SCANCEL_STATE") == environment_variable("SPILLWAY_BY_NAME"))
    unsetenv("SCANCEL_STATE");  // NOLINT(concurrency-mt-unsafe): no thread has started.
}

void hand_to_site(const std::string& command, const Words& words) {
  if (commands_folder().empty()) return;
  Words line{"/bin/bash", fmt::format("{}/{}", commands_folder(), command)};
  line.insert(line.end(), words.begin(), words.end());
  become(std::move(line));
}

}  // namespace spillway::cli::slurm_commands
