// spillway: the client. Under the name of one of Slurm's commands, it acts as that command.
#include "cli/all_commands.hpp"
#include "cli/framework/output.hpp"
#include "cli/framework/programs.hpp"
#include "cli/slurm_commands/commands.hpp"

int main(int argc, char** argv) {
  using namespace spillway::cli;
  return run_main(argc, argv, [](const std::vector<std::string>& words) {
    const auto status = slurm_commands::run(program_name(), words);
    return status ? *status : run_command(all_commands(), words);
  });
}
