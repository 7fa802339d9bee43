#include "cli/framework/command.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "adapters/files/environment.hpp"
#include "cli/framework/output.hpp"
#include "core/base/spelling.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using Kind = Parameter::Kind;
using Commands = std::map<const CLI::App*, const Command*>;

constexpr int exit_bad_usage = 2;

void declare(CLI::App& app, const Parameter& parameter) {
  const std::string names =
      (parameter.letter == 0 ? "" : fmt::format("-{},", parameter.letter)) + parameter.name;
  if (parameter.kind == Kind::flag) {
    app.add_flag(names, parameter.help)->disable_flag_override();
    return;
  }
  CLI::Option* option = app.add_option(names, parameter.help)->type_name(parameter.value_name);
  option->required(
      !is_one_of(parameter.kind, Kind::option, Kind::optional_word, Kind::optional_word_list));
  if (parameter.kind == Kind::repeated_option) option->take_all();
  if (is_one_of(parameter.kind, Kind::word_list, Kind::optional_word_list))
    option->expected(1, -1)->allow_extra_args();
}

// "tenant add" stands under "tenant", which the first such command makes.
CLI::App* declare(CLI::App& parent, const Command& command) {
  const std::size_t blank = command.name.find(' ');
  if (blank == std::string::npos) return parent.add_subcommand(command.name, command.summary);
  const std::string first = command.name.substr(0, blank);
  const std::string second = command.name.substr(blank + 1);
  const auto known =
      parent.get_subcommands([&](CLI::App* each) { return each->get_name() == first; });
  CLI::App* middle =
      known.empty() ? parent.add_subcommand(first)->footer("Example:\n  " + command.example + "\n")
                    : known.front();
  middle->description(known.empty() ? "Has the commands " + second
                                    : middle->get_description() + ", " + second);
  return middle->add_subcommand(second, command.summary);
}

Commands declare(CLI::App& app, const std::vector<Group>& groups) {
  Commands commands;
  for (const Group& group : groups) {
    CLI::App* parent = group.name.empty() ? &app : app.add_subcommand(group.name, group.summary);
    for (const Command& command : group.commands) {
      CLI::App* own = declare(*parent, command);
      for (const Parameter& parameter : command.parameters) declare(*own, parameter);
      own->footer(fmt::format("{}{}Example:\n  {}\n", command.details,
                              command.details.empty() ? "" : "\n\n", command.example));
      commands[own] = &command;
    }
    if (parent != &app) parent->footer("Example:\n  " + group.commands.front().example + "\n");
  }
  return commands;
}

Arguments arguments_of(const CLI::App& app, const Command& command) {
  Arguments arguments;
  for (const Parameter& parameter : command.parameters) {
    const auto& values = app.get_option(parameter.name)->results();
    if (!values.empty()) arguments.given[parameter.name] = values;
  }
  return arguments;
}

int bad_usage(std::string_view problem, std::string_view path) {
  complain({Reason::invalid, std::string{problem}, fmt::format("see `{} --help`", path)});
  return exit_bad_usage;
}

std::string unknown_command(const CLI::App& app, const std::string& word) {
  if (word.starts_with('-')) return fmt::format("name a command before {}", in_quotes(word));
  std::vector<std::string_view> known;
  for (const CLI::App* each : app.get_subcommands({})) known.push_back(each->get_name());
  const auto nearest = nearest_word(word, known);
  return fmt::format("{} is not a command{}", in_quotes(word),
                     nearest ? fmt::format(" (did you mean '{}'?)", *nearest) : "");
}

// The command is found here, so that CLI11 never takes a job's argument for a command's name.
int dispatch(CLI::App& root, const Commands& commands, const std::vector<std::string>& typed) {
  std::vector<std::string> words = typed;
  CLI::App* app = &root;
  std::string parents;
  const auto path = [&] { return (parents.empty() ? "" : parents + " ") + app->get_name(); };
  while (!commands.contains(app)) {
    if (words.empty()) return bad_usage("name a command", path());
    const std::string word = words.front();
    if (word == "--help" || word == "-h" || word == "--version") {
      print(word == "--version" ? version_line : app->help(parents));
      return 0;
    }
    const auto named =
        app->get_subcommands([&](CLI::App* each) { return each->get_name() == word; });
    if (named.empty()) return bad_usage(unknown_command(*app, word), path());
    parents = path();
    app = named.front();
    words.erase(words.begin());
  }

  const Command& command = *commands.at(app);
  if (command.parses_itself)
    return command.run({.unparsed = words, .help = app->help(parents), .typed = typed});
  std::vector<std::string> program;
  if (const auto dashes = std::ranges::find(words, "--");
      command.takes_program && dashes != words.end()) {
    program.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  try {
    app->parse(std::vector<std::string>{words.rbegin(), words.rend()});
  } catch (const CLI::CallForHelp&) {
    print(app->help(parents));
    return 0;
  } catch (const CLI::ParseError& error) {
    return bad_usage(error.what(), path());
  }
  return command.run(
      {.given = arguments_of(*app, command).given, .unparsed = program, .typed = typed});
}

}  // namespace

std::string path_of(const Group& group, const Command& command) {
  return group.name.empty() ? command.name : group.name + " " + command.name;
}

int run_command(const std::vector<Group>& groups, const std::vector<std::string>& words) {
  CLI::App root{"Buy and sell a Slurm site's spare cycles.", "spillway"};
  root.require_subcommand(1);
  declare(root, Parameter{Kind::flag, "--version", "Print the version"});
  const Commands commands = declare(root, groups);
  root.footer(std::string{environment_help} +
              "\n\nExample:\n  spillway submit --wait --time=10 job.sh\n");
  const auto dashes = std::ranges::find(words, "--");
  if (std::find(words.begin(), dashes, "--json") != dashes ||
      !environment_variable("SPILLWAY_JSON_ERRORS").empty())
    complain_in_json();
  try {
    const int status = dispatch(root, commands, words);
    flush();
    return status;
  } catch (const Failure& failure) {
    complain(failure.error);
    return 1;
  }
}

}  // namespace spillway::cli
