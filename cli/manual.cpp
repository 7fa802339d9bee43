// spillway manual and completion: both follow from the commands' own declarations.
#include <fmt/format.h>

#include "cli/all_commands.hpp"
#include "cli/framework/output.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

bool is_option(const Parameter& parameter) { return parameter.name.starts_with("--"); }

std::string roff(std::string_view text) {
  std::string escaped;
  for (const std::string_view line : split_at(text, '\n')) {
    escaped += line.empty() ? ".PP" : "\\&";
    for (const char each : line) {
      if (each == '\\' || each == '-') escaped += '\\';
      escaped += each == '\\' ? 'e' : each;
    }
    escaped += '\n';
  }
  return escaped;
}

int manual(const Arguments&) {
  print(".TH SPILLWAY 1 \"\" \"Spillway " SPILLWAY_VERSION
        "\"\n.SH NAME\n"
        "spillway \\- buy and sell a Slurm site's spare cycles\n.SH SYNOPSIS\n.B spillway\n"
        ".I COMMAND\n[\\fIOPTIONS\\fR]\n.SH COMMANDS\n");
  for (const Group& group : all_commands()) {
    for (const Command& command : group.commands) {
      print(
          fmt::format(".SS spillway {}\n{}", path_of(group, command), roff(command.summary + ".")));
      if (!command.details.empty()) print(".PP\n" + roff(command.details));
      for (const Parameter& parameter : command.parameters) {
        print(fmt::format(".TP\n.B {}{}",
                          roff(trimmed(parameter.name + " " + parameter.value_name)),
                          roff(parameter.help)));
      }
      print(fmt::format(".PP\nExample:\n.B {}", roff(command.example)));
    }
  }
  print(
      fmt::format(".SH ENVIRONMENT\n{}.SH SEE ALSO\n.BR spillwayd (8),\n.BR spillwayd.toml (5),\n"
                  ".BR spillway\\-ledger (8),\n.BR sbatch (1)\n",
                  roff(environment_help)));
  return 0;
}

int completion(const Arguments&) {
  std::string cases;
  std::string first_words;
  const auto add = [&](const std::string& pattern, const std::string& offered) {
    cases += fmt::format("    {}) words='{}' ;;\n", pattern, offered);
  };
  for (const Group& group : all_commands()) {
    std::string names;
    std::map<std::string, std::string> second_words;
    for (const Command& command : group.commands) {
      std::string options = "--help";
      for (const Parameter& parameter : command.parameters)
        options += is_option(parameter) ? " " + parameter.name : "";
      add(fmt::format("'{} '*", path_of(group, command)), options);
      const auto words = split_at(command.name, ' ');
      const std::string first{words.front()};
      if (!second_words.contains(first)) names += first + " ";
      if (words.size() > 1) second_words[first] += fmt::format("{} ", words.back());
    }
    for (const auto& [first, seconds] : second_words)
      add(fmt::format("'{} {} '", group.name, first), seconds + "--help");
    if (!group.name.empty()) add(fmt::format("'{} '", group.name), names + "--help");
    first_words += group.name.empty() ? names : group.name + " ";
  }
  add("' '", first_words + "--help --version");
  print(fmt::format(R"(_spillway() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} words=
    case "${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{}    esac
    [[ $words == -* && $word != -* ]] || mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _spillway spillway
)",
                    cases));
  return 0;
}

}  // namespace

Command manual_command() {
  return {.name = "manual",
          .summary = "Print the man page",
          .example = "spillway manual | man -l -",
          .run = manual};
}

Command completion_command() {
  return {.name = "completion",
          .summary = "Print the completions for bash",
          .example = "source <(spillway completion)",
          .run = completion};
}

}  // namespace spillway::cli
