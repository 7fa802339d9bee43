#include "adapters/workspace/command_folders.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "adapters/workspace/script_files.hpp"
#include "core/crypto/crypto.hpp"

namespace spillway::workspace {
namespace {

constexpr std::string_view job_commands =
#include "job_commands.inc"
    ;

constexpr std::string_view by_path =
#include "by_path.inc"
    ;

constexpr std::string_view refusing_sbatch = R"(#!/bin/sh
echo "sbatch: error: only the head of a workflow can submit jobs at this site; submit its script with 'spillway submit --workflow --budget AMOUNT'" >&2
exit 1
)";

// `fill` makes `last_name` last.
template <class Fill>
Result<std::string> make_once(const Folder& scratch, const std::string& name, const char* last_name,
                              const Fill& fill) {
  const auto folder = scratch.make(name);
  auto made = folder ? Result<void>{} : fail(folder.error());
  if (made && faccessat(folder->fd(), last_name, F_OK, 0) != 0) made = fill(*folder);
  if (made) return folder->path();
  return made.error().reason == Reason::not_found ? Result<std::string>{} : fail(made.error());
}

Result<void> fill_job_commands(const Folder& folder) {
  const auto plain = folder.make("plain");
  auto made = plain ? Result<void>{} : fail(plain.error());
  for (const char* name : {"scontrol", "squeue"}) {
    if (made) made = replace_link(*plain, name, "../task-prolog");
  }
  for (const char* name :
       {"sacct", "sattach", "sbcast", "scancel", "scontrol", "sinfo", "squeue", "srun", "sstat"}) {
    if (made) made = replace_link(folder, name, "task-prolog");
  }
  if (made) made = write_script(folder, "by-path", by_path);
  return made ? write_script(folder, "task-prolog", job_commands) : made;
}

}  // namespace

Result<std::string> make_guards(const Folder& scratch) {
  return make_once(scratch, "guards", "sbatch", [](const Folder& guards) {
    return write_script(guards, "sbatch", refusing_sbatch);
  });
}

// Each version has a folder of its own, since running jobs outlast an upgrade.
Result<std::string> make_job_commands(const Folder& scratch) {
  static const std::string name =
      "spillway-commands." + sha256_hex(std::string{job_commands}.append(by_path)).substr(0, 8);
  return make_once(scratch, name, "task-prolog", fill_job_commands);
}

}  // namespace spillway::workspace
