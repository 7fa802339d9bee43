// A file child's life: it makes the tenant's folder, becomes the tenant, and answers calls.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <filesystem>

#include "adapters/workspace/calls.hpp"
#include "adapters/workspace/workspace.hpp"
#include "core/text.hpp"

namespace spillway {
namespace workspace {
namespace {

// Root may be squashed here, so nothing depends on this working.
void create_as_root(const std::string& workspace_dir, const std::string& tenant,
                    const UnixUser& user) {
  std::error_code ignored;
  std::filesystem::create_directories(workspace_dir, ignored);
  const auto all = Folder::at(workspace_dir);
  if (!all || geteuid() != 0) return;
  const char* name = tenant.c_str();
  struct stat status{};
  // An empty folder of root's is what a kill between the next two steps leaves.
  if (fstatat(all->fd(), name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid == 0) {
    unlinkat(all->fd(), name, AT_REMOVEDIR);
  }
  if (mkdirat(all->fd(), name, 0700) != 0) return;
  const auto home = all->enter(tenant);
  if (!home || fchown(home->fd(), user.uid, user.gid) != 0) unlinkat(all->fd(), name, AT_REMOVEDIR);
}

// Opened for each call, so that a file system that was mounted anew is seen.
Result<Folder> open_home(const std::string& workspace_dir, const std::string& tenant,
                         const UnixUser& user, bool create) {
  const auto all = Folder::at(workspace_dir);
  if (!all) return fail(all.error());
  const auto unusable = [&](const std::string& cause) {
    return fail(Reason::unavailable, cause,
                fmt::format("check that the workspace is mounted, and that {}/{} is a folder of "
                            "the user {}",
                            workspace_dir, tenant, user.name));
  };
  const char* name = tenant.c_str();
  if (create) {
    if (const auto made = all->make(tenant); !made && faccessat(all->fd(), name, F_OK, 0) != 0) {
      return unusable(made.error().cause);
    }
  }
  struct stat status{};
  if (fstatat(all->fd(), name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return unusable(all->failure("open", tenant).error().cause);
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != user.uid) {
    return unusable("the tenant's folder is a link, a file or someone else's");
  }
  if ((status.st_mode & 0777) != 0700 &&
      fchmodat(all->fd(), name, (status.st_mode & S_ISGID) | 0700, 0) != 0) {
    return all->failure("protect", tenant);
  }
  return all->enter(tenant);
}

// Returns only if the child cannot take up its work, or the daemon has hung up.
Result<void> serve(const std::string& workspace_dir,
                   const std::map<std::string, std::string>& users, const Order& order) {
  prctl(PR_SET_NAME, "spillway-files");
  const std::string& tenant = order.subject;
  const auto configured = users.find(tenant);
  if (configured == users.end() || !is_plain_name(tenant)) {
    return fail(Reason::forbidden, fmt::format("{} is no tenant here", in_quotes(tenant)),
                "add it to the configuration and restart the daemon");
  }
  const auto user = find_tenant_user(configured->second);
  if (!user) return fail(user.error());
  // For any other call a missing folder means an outage, which a new one would hide.
  if (order.first_call == prepare_call.name) create_as_root(workspace_dir, tenant, *user);
  if (auto became = become(*user); !became) return became;

  Service service;
  const auto offer = [&]<class Argument, class Value>(Call<Argument, Value> call, auto work) {
    service.on(call, [&, call, work](const Argument& argument) -> Result<Value> {
      if (argument.folder.user != configured->second || !is_plain_name(argument.folder.name)) {
        return fail(Reason::forbidden,
                    fmt::format("tenant {} cannot have the folder {} as the user {}", tenant,
                                in_quotes(argument.folder.name), in_quotes(argument.folder.user)),
                    "keep a tenant's user for as long as it has jobs");
      }
      const auto home = open_home(workspace_dir, tenant, *user, call.name == prepare_call.name);
      Result<Value> result = home ? work(*home, argument) : fail(home.error());
      if (!result && result.error().reason == Reason::not_found) {
        result.error().reason = Reason::unavailable;
      }
      return result;
    });
  };
  offer(prepare_call, [&](const Folder& home, const Preparation& preparation) {
    return prepare(home, *user, preparation);
  });
  offer(inspect_call, inspect);
  offer(read_log_call, read_log);
  while (service.answer_next()) {
  }
  return {};
}

}  // namespace
}  // namespace workspace

Role workspace_role(std::string workspace_dir, std::map<std::string, std::string> users) {
  workspace_dir = std::filesystem::absolute(workspace_dir);
  while (workspace_dir.size() > 1 && workspace_dir.ends_with('/')) workspace_dir.pop_back();
  return {workspace::role_name,
          [dir = std::move(workspace_dir), tenants = std::move(users)](const Order& order) {
            if (const auto served = workspace::serve(dir, tenants, order); !served) {
              refuse_service(served.error());
            }
          }};
}

}  // namespace spillway
