// How a group of commands declares itself. The argument parser stays in command.cpp, since its
// header is slow to compile.
#pragma once

#include <exception>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.hpp"

namespace spillway::cli {

// Ends the command: its error goes to standard error, and the exit status is 1.
struct Failure : std::exception {
  explicit Failure(Error why) : error(std::move(why)) {}
  Failure(Reason reason, std::string cause, std::string fix = {})
      : error{reason, std::move(cause), std::move(fix)} {}
  Error error;
};

template <class T>
T must(Result<T> result) {
  if (!result) throw Failure{std::move(result.error())};
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

struct Parameter {
  // A list has one word or more, and a repeated option is given once or more.
  enum class Kind {
    flag,
    option,
    required_option,
    repeated_option,
    word,
    optional_word,
    word_list,
    optional_word_list
  };
  Kind kind;
  std::string name;  // "--json", or "ID" for a word.
  std::string help;
  std::string value_name{};  // What help calls an option's value.
  char letter = 0;
};

inline Parameter json_flag() { return {Parameter::Kind::flag, "--json", "Print JSON"}; }

// What was typed, by the parameters' names.
struct Arguments {
  std::map<std::string, std::vector<std::string>> given;
  std::vector<std::string> unparsed;  // For a command that `parses_itself`, as is `help`.
  std::string help;
  std::vector<std::string> typed;  // All the words after `spillway`.

  [[nodiscard]] bool has(const std::string& name) const { return given.contains(name); }
  [[nodiscard]] std::string get(const std::string& name, const std::string& otherwise = {}) const {
    return has(name) ? given.at(name).back() : otherwise;
  }
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const {
    return has(name) ? given.at(name) : std::vector<std::string>{};
  }
};

using RunCommand = int (*)(const Arguments&);  // Returns the exit status.

struct Command {
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;
  std::string example;
  RunCommand run = nullptr;
  std::string details{};
  bool parses_itself = false;  // Its parameters then serve only its help.
  bool takes_program = false;  // What follows `--` is left as it was typed, in `unparsed`.
};

// The commands of a group without a name stand directly after `spillway`.
struct Group {
  std::string name;
  std::string summary;
  std::vector<Command> commands;
};

// "jobs" or "site status"
std::string path_of(const Group& group, const Command& command);

inline constexpr const char* environment_help =
    "`spillway setup` keeps your settings in $XDG_CONFIG_HOME/spillway/config.toml.\n"
    "SPILLWAY_LEDGER, SPILLWAY_KEY, SPILLWAY_CA_FILE, SPILLWAY_SITE and SPILLWAY_PROJECT\n"
    "override that file, and options override them. SPILLWAY_PROFILE picks one of its profiles.";

// Runs the command that `words` name, and returns the exit status.
int run_command(const std::vector<Group>& groups, const std::vector<std::string>& words);

}  // namespace spillway::cli
