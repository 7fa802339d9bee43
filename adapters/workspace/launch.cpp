// The command and environment with which Slurm runs the wrapper.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "adapters/workspace/tenant.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/job/patterns.hpp"
#include "core/request/grant.hpp"

namespace spillway::workspace {
namespace {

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

// Whether the folder of a log is known only once the job runs, too late for Slurm to open it there.
bool has_folder_pattern(std::string_view pattern, const JobSpec& spec) {
  return split_last(pattern).first.find_first_of("%\\") != std::string_view::npos ||
         (spec.name.contains('/') && pattern.contains('%') && pattern.contains('x'));
}

// Slurm takes a pattern's relative path from the job's own folder.
std::string anchored(const std::string& pattern, const JobSpec& spec) {
  if (spec.site_folder.empty() || pattern.empty() || pattern.starts_with('/')) return pattern;
  std::string path;
  for (const char letter : spec.site_folder) path.append(letter == '%' ? 2 : 1, letter);
  return path + "/" + pattern;
}

// The id that `sbatch` printed is the market's. A job that may call the site's own sbatch keeps the
// site's ids, unless a head has posted it.
bool sees_market_ids(const JobSpec& spec, const WorkspaceSettings::Tenant& terms) {
  return spec.workflow ||
         (spec.market_ids && (!terms.may_call_sbatch || !spec.site_folder.empty()));
}

void set_streams(Launch& launch, const JobSpec& spec, const std::string& id) {
  const bool by_market = spec.market_ids || spec.workflow;
  const auto named = [&](const std::string& pattern) {
    return by_market ? with_job_id(pattern, id, spec.array.has_value()) : pattern;
  };
  const auto assign = [&](std::string& path, const std::string& pattern, const char* variable) {
    const bool ours = has_folder_pattern(pattern, spec);
    path = ours ? "/dev/null" : anchored(named(pattern), spec);
    if (ours) launch.environment[variable] = named(pattern);
  };
  const bool spells_default = spec.output.empty() && (by_market || !spec.site_folder.empty());
  const std::string output = spells_default ? default_log(spec.array.has_value()) : spec.output;
  launch.input = anchored(named(spec.input), spec);
  assign(launch.output, output, "SPILLWAY_OUTPUT");
  const bool follows_output = spec.error.empty() && has_folder_pattern(output, spec);
  assign(launch.error, follows_output ? output : spec.error, "SPILLWAY_ERROR");
}

void set_up_head(Launch& launch, const WorkspaceSettings::Heads& heads,
                 const std::string& control) {
  launch.environment["SPILLWAY_PROGRAM"] = heads.program;
  launch.environment["SPILLWAY_LEDGER"] = heads.ledger_url;
  launch.environment["SPILLWAY_SHIMS"] = control + "/bin";
  if (!heads.ca.empty()) launch.environment["SPILLWAY_CA_FILE"] = control + "/ca";
}

// scancel's, to warn a job that must yield.
std::string warning_options(const JobSpec& spec) {
  if (!spec.signal) return "--full --signal=TERM";
  return (spec.signal->batch_only ? "--batch --signal=" : "--signal=") +
         std::to_string(spec.signal->number);
}

// "COUNT MIN MAX STEP" as Slurm has them for the whole array. An attempt or a rerun may hold
// only part of it.
std::string shape_of_array(const JobSpec& spec) {
  const std::string_view indexes =
      spec.whole_array.empty() ? spec.array->indexes : spec.whole_array;
  const std::vector<TaskIndex> tasks = parse_indexes(indexes).value();
  const std::size_t colon = indexes.find(':');
  const std::string_view step = colon == std::string_view::npos ? "1" : indexes.substr(colon + 1);
  return fmt::format("{} {} {} {}", tasks.size(), tasks.front(), tasks.back(),
                     step.substr(0, step.find(',')));
}

// What follows the wrapper's own arguments.
std::vector<std::string> command_of(const JobSpec& spec, const std::string& control,
                                    const std::string& start_folder) {
  const std::string script = control + "/script";
  const Runs runs = spec.container ? spec.container->runs : Runs::script;
  std::vector<std::string> command;
  const auto add = [&](const std::vector<std::string>& words) {
    command.insert(command.end(), words.begin(), words.end());
  };
  if (const auto& container = spec.container) {
    add({"/bin/bash", control + "/container"});
    if (runs == Runs::script) add({"--mount", script, script, "ro"});
    if (runs == Runs::entrypoint) add({"--entrypoint"});
    if (!container->workdir.empty() || runs == Runs::script)
      add({"--workdir", container->workdir.empty() ? start_folder : container->workdir});
    add({container->image});
  }
  if (runs == Runs::script) {
    add(interpreter_of(spec.script.data));
    add({script});
  }
  add(spec.arguments);
  return command;
}

}  // namespace

Launch launch_for(const Preparation& preparation, const TenantFolders& tenant_folders,
                  const JobPaths& paths) {
  const JobSpec& spec = preparation.spec;
  const UnixUser& user = tenant_folders.user;
  const std::string work_dir = spec.folder.empty() ? paths.job : paths.job + "/" + spec.folder;
  const std::string id = job_in_folder_name(preparation.folder.name);
  const bool is_elsewhere = !spec.site_folder.empty();
  const std::string& start_folder = is_elsewhere ? spec.site_folder : work_dir;
  const std::int64_t walltime = spec.resources.minutes.value_or(limits::minutes) * 60;
  Launch launch{.work_dir = work_dir,
                .arguments = {paths.control, preparation.token, warning_of(spec)},
                .environment = {{"HOME", paths.home},
                                {"USER", user.name},
                                {"LOGNAME", user.name},
                                {"SHELL", "/bin/bash"},
                                {"PATH", "/usr/local/bin:/usr/bin:/bin"},
                                {"SLURM_SUBMIT_DIR", is_elsewhere ? spec.site_folder : paths.job},
                                {"SPILLWAY_JOB_ID", id},
                                {"SPILLWAY_CONTROL", paths.control},
                                {"SPILLWAY_PING", std::to_string(ping_signal(spec))},
                                {"SPILLWAY_YIELD", std::to_string(yield_signal(spec))},
                                {"SPILLWAY_WARNING", warning_options(spec)},
                                {"SPILLWAY_UID", std::to_string(user.uid)},
                                {"SPILLWAY_WALLTIME", std::to_string(walltime)},
                                {"SPILLWAY_HOME", paths.home},
                                {"SPILLWAY_JOB_DIR", paths.job},
                                {"SPILLWAY_WORK_DIR", start_folder}}};
  std::ranges::move(command_of(spec, paths.control, start_folder),
                    std::back_inserter(launch.arguments));
  if (!spec.images.empty()) launch.environment["SPILLWAY_CONTAINER"] = paths.control + "/container";
  if (spec.requeue) launch.environment["SPILLWAY_REQUEUE"] = "1";
  if (spec.append) launch.environment["SPILLWAY_APPEND"] = "1";
  if (spec.container) launch.environment["SPILLWAY_CONTAINED"] = "1";
  set_streams(launch, spec, id);
  if (spec.workflow) set_up_head(launch, tenant_folders.settings.heads, paths.control);
  if (!paths.guards.empty()) launch.environment["SPILLWAY_GUARDS"] = paths.guards;
  std::string front = paths.guards.empty() ? "" : paths.guards + ":";  // Of PATH.
  if (!paths.commands.empty()) {
    const std::string commands =
        paths.commands + (sees_market_ids(spec, tenant_folders.terms) ? "" : "/plain");
    launch.environment["SPILLWAY_COMMANDS"] = commands;
    front += commands + ":";
  }
  if (spec.array) launch.environment["SPILLWAY_ARRAY"] = shape_of_array(spec);
  if (const std::string& setup = tenant_folders.settings.setup_script; !setup.empty()) {
    launch.environment["SPILLWAY_SETUP"] = setup;
  }
  // Under other names they can steer neither slurmd nor our scripts, and no profile overrides them.
  for (const auto& [name, value] : spec.environment) {
    if (spec.workflow && name == head_key_variable) {
      launch.environment[name] = value;  // The wrapper takes it out.
      continue;
    }
    launch.environment["SPILLWAY_HELD"] += name + " ";
    launch.environment["SPILLWAY_HELD_" + name] = value;
    if (name == "PATH" && !spec.container)
      launch.environment["SPILLWAY_HELD_PATH"].insert(0, front);
  }
  return launch;
}

}  // namespace spillway::workspace
