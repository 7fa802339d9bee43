// Options as Slurm's commands take them, which is with getopt_long.
#pragma once

#include <span>

#include "cli/framework/command.hpp"
#include "cli/slurm_commands/commands.hpp"

namespace spillway::cli::slurm_commands {

// Ends a command that has said all that it has to.
struct Finished : std::exception {
  explicit Finished(int exit_status) : status(exit_status) {}
  int status;
};

enum class Takes { nothing, value, attached_value };  // As getopt numbers them.

struct Flag {
  const char* name;
  char letter = 0;
  Takes takes = Takes::nothing;
  const char* variable = nullptr;  // It gives the option, unless the command line does.
  const char* means = nullptr;     // The name under which it is read, if that is another.
};

struct Syntax {
  std::span<const Flag> flags;
  bool runs_command = false;  // Its options end at the first other word.
  int status_if_bad = 1;
};

// The options by their long names, and the other words as `unparsed`. It answers --help and
// --version itself.
Arguments read_flags(const Words& words, const Syntax& syntax);

// What all uses of the option give, split at commas.
Words list_of(const Arguments& arguments, const std::string& name);

// Whether the option lists the word, or is not given. Only a job's name has a letter case.
bool admits(const Arguments& arguments, const std::string& name, std::string_view word);

}  // namespace spillway::cli::slurm_commands
