#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "core/base/time.hpp"
#include "core/job/containers.hpp"

namespace spillway {

struct WorkspaceSettings {
  struct Tenant {
    std::string user;
    std::int64_t home_quota = std::numeric_limits<std::int64_t>::max();
    std::int64_t scratch_quota = std::numeric_limits<std::int64_t>::max();
    bool may_call_sbatch = false;
  };

  // What a workflow's head needs on a compute node.
  struct Heads {
    std::string program;
    std::string ledger_url;
    std::string ca;  // The certificates themselves, since the nodes may not have the daemon's file.
  };

  std::string dir;
  std::map<std::string, Tenant> tenants;
  std::string home_dir;  // Empty to keep each home in its tenant's part of `dir`.
  std::string setup_script;
  Seconds upload_retention = std::chrono::days{7};
  std::vector<std::string>
      pool_users;  // Any other tenant may have one of these, on the next terms.
  Tenant pool_terms;
  std::int64_t least_uid = 1;
  std::optional<ContainerSettings> containers;
  Heads heads;
  std::string stand_in_mark;  // A tenant whose folder serves as the mark, where root can make none.

  // Those that hold a folder for each tenant.
  [[nodiscard]] std::vector<std::string> folders() const {
    return home_dir.empty() ? std::vector{dir} : std::vector{dir, home_dir};
  }
};

}  // namespace spillway
