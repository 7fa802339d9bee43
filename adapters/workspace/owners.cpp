#include "adapters/workspace/owners.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "core/base/text.hpp"

namespace spillway {

FolderOwners owners_in(const std::vector<std::string>& parents) {
  namespace fs = std::filesystem;
  FolderOwners owners;
  for (const std::string& parent : parents) {
    std::error_code problem;
    for (fs::directory_iterator each{parent, problem}; each != fs::directory_iterator{};
         each.increment(problem)) {
      struct stat status{};
      // Only `site doctor` makes a folder whose name no tenant could have.
      if (check_party_name(each->path().filename().string()) &&
          lstat(each->path().c_str(), &status) == 0 && S_ISDIR(status.st_mode))
        owners.emplace(status.st_uid, each->path());
    }
  }
  return owners;
}

Result<void> check_sole_tenant(const FolderOwners& owners, const UnixUser& user,
                               const std::string& tenant) {
  for (auto [each, end] = owners.equal_range(user.uid); each != end; ++each) {
    const std::string other = each->second.filename();
    if (other == tenant) continue;
    return fail(
        Reason::forbidden,
        fmt::format("the user {} already owns {}, which tenant {} could then read", user.name,
                    each->second.string(), tenant),
        fmt::format("name another user in [tenants.{}], or delete those files with 'spillway site "
                    "tenant remove {} --erase'",
                    tenant, other));
  }
  return {};
}

}  // namespace spillway
