// Slurm's commands, as front ends to the market. Each takes the words after its name, and returns
// its exit status.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/files/environment.hpp"
#include "cli/framework/command.hpp"

namespace spillway::cli::slurm_commands {

using Words = std::vector<std::string>;

// Installs links to this program under the names of the commands below.
Command shims_command();

std::vector<std::string_view> all_names();

// Nothing, if `name` is none of them.
std::optional<int> run(std::string_view name, const Words& words);

int sbatch(const Words& words);
int srun(const Words& words);
int salloc(const Words& words);
int squeue(const Words& words);
int sacct(const Words& words);
int scancel(const Words& words);
int sinfo(const Words& words);
int scontrol(const Words& words);
int sacctmgr(const Words& words);
int sshare(const Words& words);

// Tools pick their flags by it.
inline constexpr const char* slurm_release = "22.05.0";
inline std::string slurm_version() {
  return std::string{"slurm "} + slurm_release + " (spillway " SPILLWAY_VERSION ")\n";
}

// As long as a controller keeps them, by default.
inline constexpr std::chrono::seconds ended_jobs_linger{300};

inline std::string or_null(const std::string& text) { return text.empty() ? "(null)" : text; }

// This process becomes that program, which is sought on PATH.
[[noreturn]] void become(Words command);

// Empty unless this runs inside a workflow's head.
inline std::string folder_in_head() { return environment_variable("SPILLWAY_SHIMS"); }

}  // namespace spillway::cli::slurm_commands
