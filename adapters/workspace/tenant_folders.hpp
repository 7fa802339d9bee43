// A tenant's two folders at the site. In the scratch folder:
//
//   jobs/NAME/      where a job runs
//   control/NAME/   its script, and what wrapper.sh reads and leaves
//   uploads/HASH    chunks that the tenant has sent
//   home/           the lasting home, unless the operator keeps it elsewhere
#pragma once

#include "adapters/files/folder.hpp"
#include "adapters/process/users.hpp"
#include "adapters/workspace/settings.hpp"

namespace spillway::workspace {

struct TenantFolders {
  enum class Missing { create, fail };

  // Before the child gives up root.
  void create_as_root() const;

  // Opened for each call, so that a file system that was mounted anew is seen. A folder that is
  // missing and not to be created is `not_found`, and any other error is `unavailable` unless the
  // tenant has caused it. The tenant knows them as "scratch" and "home", and never by their paths.
  [[nodiscard]] Result<Folder> scratch(Missing missing) const;
  [[nodiscard]] Result<Folder> home(Missing missing) const;

  const WorkspaceSettings& settings;
  std::string tenant;
  UnixUser user;
  WorkspaceSettings::Tenant terms;
};

}  // namespace spillway::workspace
