#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "cli/groups.hpp"
#include "cli/output.hpp"
#include "cli/shims/shims.hpp"

int main(int argc, char** argv) try {
  using namespace spillway::cli;
  // A cut connection must not kill the program.
  std::signal(SIGPIPE, SIG_IGN);
  // Else the connection to the ledger would take its number, and be sent the output.
  if (fcntl(STDOUT_FILENO, F_GETFD) < 0) {
    say("standard output is closed; send it to /dev/null instead");
    return 1;
  }
  if (const auto status = shims::run(program_invocation_short_name, {argv + 1, argv + argc}))
    return *status;
  return run_command(all_groups(), {argv + 1, argv + argc});
} catch (const std::exception& error) {
  spillway::cli::say(error.what());
  return 1;
}
