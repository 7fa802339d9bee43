// The folders at the start of a job's PATH. All of a tenant's jobs share them. Each function
// returns its folder's path, or nothing if the tenant has put something in the way, which is no
// outage.
#pragma once

#include <string>

#include "adapters/files/folder.hpp"

namespace spillway::workspace {

// An sbatch that fails. A job that got past it would be cancelled, with no word to its script.
Result<std::string> make_guards(const Folder& scratch);

// job_commands.bash under its names. The folder "plain" inside has those that every job needs.
Result<std::string> make_job_commands(const Folder& scratch);

}  // namespace spillway::workspace
