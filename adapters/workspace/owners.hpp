// Which Unix users own the tenants' folders. A user must not pass to another tenant while it owns
// the last one's, since the new tenant's jobs could read them.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <vector>

#include "adapters/process/users.hpp"

namespace spillway {

using FolderOwners = std::multimap<uid_t, std::filesystem::path>;

// Of the folders in these that bear a tenant's name.
FolderOwners owners_in(const std::vector<std::string>& parents);

// `forbidden` if the user owns the folder of any other tenant.
Result<void> check_sole_tenant(const FolderOwners& owners, const UnixUser& user,
                               const std::string& tenant);

}  // namespace spillway
