// Finds a job's script and its container among this node's processes.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

namespace spillway::cli {

using Variables = std::map<std::string, std::string>;

// A stream's own processes have this variable, and are never taken for the job's.
inline constexpr const char* stream_variable = "SPILLWAY_STREAM";

struct JobProcess {
  pid_t pid = 0;
  Variables variables;  // With which it started.
};

std::optional<JobProcess> process_numbered(pid_t pid);

struct Script : JobProcess {
  bool has_containers = false;
};

// Nothing while the wrapper is still setting it up. The id tells an array's tasks apart, and the
// folder the jobs of two Slurms on one machine.
std::optional<Script> script_of(const std::string& slurm_job, const std::string& folder);

// The oldest process inside one of the containers of the job whose script has these variables.
std::optional<JobProcess> container_of(const Variables& script);

// Whether it has another namespace of that kind, such as "mnt", than this process.
bool is_apart(pid_t pid, std::string_view kind);

}  // namespace spillway::cli
