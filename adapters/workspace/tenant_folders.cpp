#include "adapters/workspace/tenant_folders.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>

#include "adapters/workspace/mark.hpp"

namespace spillway::workspace {
namespace {

Result<Folder> open_folder(const TenantFolders& folders, const std::string& parent, bool create,
                           std::string shown) {
  const std::string& tenant = folders.tenant;
  const UnixUser& user = folders.user;
  const auto unusable = [&](const std::string& cause, bool is_missing = false) {
    return fail(is_missing && !create ? Reason::not_found : Reason::unavailable, cause,
                fmt::format("check that the workspace is mounted, and that {}/{} is a folder of "
                            "the user {}",
                            parent, tenant, user.name));
  };
  if (auto marked = check_mark(parent, folders.settings.stand_in_mark); !marked)
    return fail(marked.error());
  const auto all = Folder::at(parent);
  if (!all) return unusable(all.error().cause);
  const char* name = tenant.c_str();
  if (create) {
    if (const auto made = all->make(tenant); !made && faccessat(all->fd(), name, F_OK, 0) != 0) {
      return unusable(made.error().cause);
    }
  }
  struct stat status{};
  if (fstatat(all->fd(), name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
    const bool is_missing = errno == ENOENT;
    return unusable(all->failure("open", tenant).error().cause, is_missing);
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != user.uid) {
    return unusable("the tenant's folder is a link, a file or someone else's");
  }
  if ((status.st_mode & 0777) != 0700 &&
      fchmodat(all->fd(), name, (status.st_mode & S_ISGID) | 0700, 0) != 0) {
    return unusable(all->failure("protect", tenant).error().cause);
  }
  auto folder = all->enter(tenant);
  if (!folder) return unusable(folder.error().cause);
  return std::move(*folder).shown_as(std::move(shown));
}

}  // namespace

void TenantFolders::create_as_root() const {
  for (const std::string& parent : settings.folders()) {
    if (check_mark(parent, settings.stand_in_mark)) create_folder_for(user, parent, tenant);
  }
}

Result<Folder> TenantFolders::scratch(Missing missing) const {
  return open_folder(*this, settings.dir, missing == Missing::create, "scratch");
}

Result<Folder> TenantFolders::home(Missing missing) const {
  const bool create = missing == Missing::create;
  if (!settings.home_dir.empty()) return open_folder(*this, settings.home_dir, create, "home");
  const auto outer = scratch(missing);
  if (!outer) return fail(outer.error());
  auto inner = create ? outer->make("home") : outer->enter("home");
  if (!inner) return inner;
  return std::move(*inner).shown_as("home");
}

}  // namespace spillway::workspace
