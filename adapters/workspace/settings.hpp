#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>

#include "core/time.hpp"

namespace spillway {

struct WorkspaceSettings {
  struct Tenant {
    std::string user;
    std::int64_t home_quota = std::numeric_limits<std::int64_t>::max();
    std::int64_t scratch_quota = std::numeric_limits<std::int64_t>::max();
  };

  std::string dir;
  std::map<std::string, Tenant> tenants;
  std::string home_dir;  // Empty to keep each home in its tenant's part of `dir`.
  std::string setup_script;
  Seconds upload_retention = std::chrono::days{7};
};

}  // namespace spillway
