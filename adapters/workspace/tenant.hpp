// What a file child does, as the tenant's user and inside the tenant's folder:
//
//   jobs/NAME/      where the job runs
//   control/NAME/   its script, and what wrapper.sh reads and leaves
#pragma once

#include "adapters/process/users.hpp"
#include "adapters/workspace/folder.hpp"
#include "core/workspace.hpp"

namespace spillway::workspace {

// Starts each value in a control folder, here and in wrapper.sh.
inline constexpr std::string_view format_version = "1";

struct Preparation {
  JobFolder folder;
  std::string token;
  JobSpec spec;
};

Result<Launch> prepare(const Folder& home, const UnixUser& user, const Preparation& preparation);
Result<Claims> inspect(const Folder& home, const ClaimQuery& query);
Result<LogPiece> read_log(const Folder& home, const LogQuery& query);

Launch launch_for(const Preparation& preparation, const UnixUser& user, const std::string& work_dir,
                  const std::string& control_dir);

inline Result<Folder> control_folder(const Folder& home, const JobFolder& job) {
  const auto all = home.enter("control");
  if (!all) return fail(all.error());
  return all->enter(job.name);
}

}  // namespace spillway::workspace
