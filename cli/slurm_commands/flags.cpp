#include "cli/slurm_commands/flags.hpp"

#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>
#include <cerrno>

#include "cli/framework/output.hpp"
#include "cli/framework/programs.hpp"
#include "core/base/text.hpp"

namespace spillway::cli::slurm_commands {
namespace {

constexpr int first_code = 256;  // Of the options, as long ones. Below it are the letters.

[[noreturn]] void finish_with(std::string_view text) {
  print(text);
  flush();
  throw Finished{0};
}

std::string help_of(std::span<const Flag> flags) {
  std::string text =
      fmt::format("Spillway's {}, for jobs on the market. It takes these of Slurm's options:\n",
                  program_name());
  for (const Flag& flag : flags) {
    text += fmt::format("  {:4}--{}{}\n", flag.letter == 0 ? "" : fmt::format("-{},", flag.letter),
                        flag.name, flag.takes == Takes::value ? "=VALUE" : "");
  }
  return text;
}

const char* key_of(const Flag& flag) { return flag.means == nullptr ? flag.name : flag.means; }

void add_variables(std::span<const Flag> flags, Arguments& arguments) {
  for (const Flag& flag : flags) {
    const std::string text = flag.variable == nullptr ? "" : environment_variable(flag.variable);
    if (!text.empty()) arguments.given.try_emplace(key_of(flag), Words{text});
  }
}

}  // namespace

Arguments read_flags(const Words& words, const Syntax& syntax) {
  std::vector<Flag> flags{syntax.flags.begin(), syntax.flags.end()};
  if (std::ranges::count(flags, std::string_view{"help"}, &Flag::name) == 0)
    flags.push_back({"help"});
  flags.insert(flags.end(), {{"usage"}, {"version", 'V'}});
  std::string letters = syntax.runs_command ? "+" : "";
  std::vector<option> options;
  for (const Flag& flag : flags) {
    options.push_back({flag.name, std::to_underlying(flag.takes), nullptr,
                       first_code + static_cast<int>(options.size())});
    if (flag.letter != 0)
      letters += flag.letter + std::string(static_cast<std::size_t>(flag.takes), ':');
  }
  options.emplace_back();

  Words line{program_name()};
  line.insert(line.end(), words.begin(), words.end());
  std::vector<char*> argv = argv_of(line);
  Arguments arguments;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
  for (int code = 0; (code = getopt_long(static_cast<int>(line.size()), argv.data(),
                                         letters.c_str(), options.data(), nullptr)) >= 0;) {
    if (code == '?') {
      say("--help lists the options that work on the market");
      throw Finished{syntax.status_if_bad};
    }
    const auto flag = code >= first_code ? flags.begin() + (code - first_code)
                                         : std::ranges::find(flags, code, &Flag::letter);
    arguments.given[key_of(*flag)].emplace_back(optarg == nullptr ? "" : optarg);
  }
  if (arguments.has("help") || arguments.has("usage")) finish_with(help_of(flags));
  if (arguments.has("version")) finish_with(slurm_version());
  add_variables(flags, arguments);
  arguments.unparsed.assign(argv.begin() + optind, argv.end() - 1);
  return arguments;
}

Words list_of(const Arguments& arguments, const std::string& name) {
  Words items;
  for (const std::string& list : arguments.all(name)) {
    for (const std::string_view item : split_at(list, ',')) {
      if (!item.empty()) items.emplace_back(item);
    }
  }
  return items;
}

bool admits(const Arguments& arguments, const std::string& name, std::string_view word) {
  const auto folded = [&](std::string_view text) {
    return name == "name" ? std::string{text} : lower_case(text);
  };
  return !arguments.has(name) ||
         std::ranges::count(list_of(arguments, name), folded(word), folded) > 0;
}

}  // namespace spillway::cli::slurm_commands
