#include "cli/framework/programs.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/dll/runtime_symbol_info.hpp>
#include <cerrno>
#include <csignal>

#include "adapters/files/files.hpp"
#include "cli/framework/output.hpp"

namespace spillway::cli {

int run_main(int argc, char** argv,
             const std::function<int(const std::vector<std::string>&)>& body) try {
  if (argc == 0) return 1;
  program_name() = std::filesystem::path{*argv}.filename();
  // A cut connection must not kill the program.
  std::signal(SIGPIPE, SIG_IGN);
  // Else the connection to the ledger would take its number, and be sent the output.
  if (fcntl(STDOUT_FILENO, F_GETFD) < 0) {
    complain({Reason::invalid, "standard output is closed", "send it to /dev/null instead"});
    return 1;
  }
  // The other two may be closed, but no socket may take their numbers either.
  for (const int number : {STDIN_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  return body({argv + 1, argv + argc});
} catch (const std::exception& error) {
  complain({Reason::internal, error.what()});
  return 1;
}

std::filesystem::path own_program() { return boost::dll::program_location(); }

std::vector<char*> argv_of(std::vector<std::string>& words) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  return argv;
}

int run_in_site_program(const Arguments& arguments) {
  const std::string program = own_program().replace_filename("spillway-site");
  std::vector<std::string> words = arguments.typed;
  words.insert(words.begin(),
               program_name());  // Its messages bear the name that was typed.
  std::vector<char*> argv = argv_of(words);
  execv(program.c_str(), argv.data());
  if (errno == ENOENT) {
    throw Failure{
        Reason::not_found,
        fmt::format("this command needs a site's programs, and {} is not installed", program),
        "run it on the machine of spillwayd, or install the whole spillway package here"};
  }
  const std::string why = errno_text();
  throw Failure{Reason::unavailable, fmt::format("cannot run {}: {}", program, why),
                "check who may run it, or install the spillway package again"};
}

}  // namespace spillway::cli
