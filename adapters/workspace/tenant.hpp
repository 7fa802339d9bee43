// What a file child does for a job, as the tenant's user and inside the tenant's scratch folder.
#pragma once

#include "adapters/workspace/quotas.hpp"

#include "core/ports/workspace.hpp"

namespace spillway::workspace {

// Starts each value in a control folder, here and in wrapper.sh.
inline constexpr std::string_view format_version = "1";

struct Preparation {
  JobFolder folder;
  std::string token;
  JobSpec spec;
};

Result<Launch> prepare(const Folder& scratch, const TenantFolders& tenant_folders,
                       const Preparation& preparation);
Result<Claims> inspect(const Folder& scratch, const ClaimQuery& query);
Result<LogPiece> read_log(const Folder& scratch, const LogQuery& query);

Result<Staged> stage(const Folder& scratch, Quotas& quotas, const Staging& staging);
Result<void> tidy(const TenantFolders& tenant_folders, Quotas& quotas, const Tidying& tidying);

struct JobPaths {
  std::string job;
  std::string control;
  std::string home;
  std::string guards;    // The folder of commands that the job must not call; empty for none.
  std::string commands;  // That of job_commands.bash; likewise.
};
Launch launch_for(const Preparation& preparation, const TenantFolders& tenant_folders,
                  const JobPaths& paths);

inline Result<Folder> control_folder(const Folder& scratch, const JobFolder& job) {
  return scratch.enter_path("control/" + job.name);
}

// `kind` is "jobs" or "control".
inline Result<Folder> make_job_folder(const Folder& scratch, const std::string& kind,
                                      const JobFolder& job) {
  const auto all = scratch.make(kind);
  if (!all) return fail(all.error());
  return all->make(job.name);
}

}  // namespace spillway::workspace
