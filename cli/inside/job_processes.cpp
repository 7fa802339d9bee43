#include "cli/inside/job_processes.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "adapters/files/files.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

namespace fs = std::filesystem;

struct Relative {
  pid_t pid = 0;
  pid_t parent = 0;
  std::int64_t started = 0;
};

std::string file_of(pid_t pid, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", pid, name), 8 * limits::mib).value_or("");
}

// The user's own, the oldest first.
std::vector<Relative> own_processes() {
  std::vector<Relative> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{"/proc", ignored}) {
    const auto pid = parse_integer(entry.path().filename().string());
    struct stat folder{};
    if (!pid || stat(entry.path().c_str(), &folder) != 0 || folder.st_uid != geteuid()) continue;
    const std::string line = file_of(static_cast<pid_t>(*pid), "stat");
    const auto fields = split_at(std::string_view{line}.substr(line.rfind(')') + 1), ' ');
    if (fields.size() <= 20) continue;
    found.push_back({static_cast<pid_t>(*pid),
                     static_cast<pid_t>(parse_integer(fields[2]).value_or(0)),
                     parse_integer(fields[20]).value_or(0)});
  }
  std::ranges::sort(found, {},
                    [](const Relative& each) { return std::pair{each.started, each.pid}; });
  return found;
}

std::string value_of(const Variables& variables, const std::string& name) {
  return variables.contains(name) ? variables.at(name) : "";
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code problem;
  return fs::equivalent(one, other, problem) || problem;
}

}  // namespace

std::optional<JobProcess> process_numbered(pid_t pid) {
  const auto text = read_file(fmt::format("/proc/{}/environ", pid), 8 * limits::mib);
  if (!text) return std::nullopt;
  JobProcess process{pid};
  for (const std::string_view entry : split_at(*text, '\0')) {
    if (const std::size_t equals = entry.find('='); equals != std::string_view::npos)
      process.variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return process;
}

// It is the child of `watch_script` in wrapper.sh, once start.bash and env have made way for it.
std::optional<Script> script_of(const std::string& slurm_job, const std::string& folder) {
  using namespace std::string_view_literals;
  for (const Relative& each : own_processes()) {
    const std::string parents = file_of(each.parent, "cmdline");
    if (!parents.contains("trap jobs CHLD") || !parents.contains("/" + folder + '\0')) continue;
    const auto watcher = process_numbered(each.parent);
    if (!watcher || value_of(watcher->variables, "SLURM_JOB_ID") != slurm_job) continue;
    const std::string command = file_of(each.pid, "cmdline");
    auto script = process_numbered(each.pid);
    if (!script || command.empty() || script->variables.contains("SPILLWAY_WALLTIME") ||
        command.starts_with("/usr/bin/env\0-S"sv) || command != file_of(each.pid, "cmdline"))
      continue;
    // It has become a program that clears them, as Apptainer does.
    if (!script->variables.contains("SPILLWAY_JOB_DIR")) script->variables = watcher->variables;
    return Script{*script, watcher->variables.contains("SPILLWAY_CONTAINED") ||
                               watcher->variables.contains("SPILLWAY_CONTAINER")};
  }
  return std::nullopt;
}

std::optional<JobProcess> container_of(const Variables& script) {
  for (const Relative& each : own_processes()) {
    if (is_same_file(fmt::format("/proc/{}/root", each.pid), "/")) continue;
    auto process = process_numbered(each.pid);
    const auto agrees = [&](const char* name) {
      return value_of(process->variables, name) == value_of(script, name);
    };
    // The runtime's own processes have more of the job's variables than it passes on.
    if (process && !process->variables.contains(stream_variable) &&
        !process->variables.contains("SPILLWAY_CONTROL") && agrees("SPILLWAY_JOB_ID") &&
        agrees("SPILLWAY_JOB_DIR") && agrees("SLURM_ARRAY_TASK_ID"))
      return process;
  }
  return std::nullopt;
}

bool is_apart(pid_t pid, std::string_view kind) {
  std::error_code ignored;
  return fs::read_symlink(fmt::format("/proc/{}/ns/{}", pid, kind), ignored) !=
         fs::read_symlink(fmt::format("/proc/self/ns/{}", kind), ignored);
}

}  // namespace spillway::cli
