// spillway: the client. Under the name of one of Slurm's commands, it acts as that command.
#include <cerrno>

#include "cli/all_commands.hpp"
#include "cli/framework/programs.hpp"
#include "cli/slurm_commands/commands.hpp"

int main(int argc, char** argv) {
  using namespace spillway::cli;
  return run_main([&] {
    const std::vector<std::string> words{argv + 1, argv + argc};
    const auto status = slurm_commands::run(program_invocation_short_name, words);
    return status ? *status : run_command(all_commands(), words);
  });
}
