// The command and environment with which Slurm runs the wrapper.
#include <algorithm>
#include <csignal>

#include "adapters/workspace/tenant.hpp"
#include "core/text.hpp"

namespace spillway::workspace {
namespace {

constexpr std::string_view wrapper =
#include "wrapper.inc"
    ;

// Whether the variable could steer slurmd, the shell, or the tools that the wrapper runs.
bool must_be_held(std::string_view name) {
  constexpr auto names = words("PATH", "IFS", "ENV", "CDPATH", "OLDPWD", "SHELLOPTS", "OPTIND",
                               "PS4", "TMOUT", "FUNCNEST", "EXECIGNORE", "POSIXLY_CORRECT",
                               "GLIBC_TUNABLES", "GCONV_PATH", "LOCPATH", "LANG");
  constexpr auto prefixes = words("SLURM", "SPILLWAY_", "sw_", "BASH", "LD_", "LC_", "MALLOC_");
  return std::ranges::find(names, name) != names.end() ||
         std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

// The #! line as Linux reads it: a program and at most one argument. Running that ourselves works
// on a file system mounted noexec, too.
std::vector<std::string> interpreter_of(std::string_view script) {
  const std::string_view line = trimmed(script.substr(2, script.find('\n') - 2));
  if (line.empty()) return {"/bin/sh"};
  const std::size_t blank = line.find_first_of(" \t");
  if (blank == std::string_view::npos) return {std::string{line}};
  return {std::string{line.substr(0, blank)}, std::string{trimmed(line.substr(blank))}};
}

// The signal of --signal, if the wrapper may catch it.
std::string warning_of(const JobSpec& spec) {
  if (!spec.signal) return {};
  const std::int64_t number = spec.signal->number;
  if (number == SIGKILL || number == SIGSTOP || number == SIGCHLD) return {};
  return std::to_string(number);
}

}  // namespace

Launch launch_for(const Preparation& preparation, const UnixUser& user, const std::string& work_dir,
                  const std::string& control_dir) {
  const JobSpec& spec = preparation.spec;
  Launch launch{.work_dir = work_dir,
                .wrapper = std::string{wrapper},
                .arguments = {control_dir, preparation.token, warning_of(spec)},
                .environment = {{"HOME", user.home},
                                {"USER", user.name},
                                {"LOGNAME", user.name},
                                {"SHELL", user.shell.empty() ? "/bin/sh" : user.shell},
                                {"PATH", "/usr/local/bin:/usr/bin:/bin"},
                                {"SPILLWAY_JOB_DIR", work_dir}}};
  std::ranges::move(interpreter_of(spec.script.data), std::back_inserter(launch.arguments));
  launch.arguments.push_back(control_dir + "/script");
  std::ranges::copy(spec.arguments, std::back_inserter(launch.arguments));

  for (const auto& [name, value] : spec.environment) {
    if (must_be_held(name)) {
      launch.environment["SPILLWAY_HELD"] += name + " ";
      launch.environment["SPILLWAY_HELD_" + name] = value;
    } else {
      launch.environment[name] = value;
    }
  }
  return launch;
}

}  // namespace spillway::workspace
