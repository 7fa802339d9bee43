#include "adapters/process/users.hpp"

#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "adapters/files/folder.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr uid_t nobody = 65534;
constexpr std::size_t passwd_entry_bytes = 16 * limits::kib;

template <class Key>
Result<UnixUser> look_up(int (*get)(Key, passwd*, char*, std::size_t, passwd**), Key key,
                         const std::string& shown) {
  std::vector<char> buffer(passwd_entry_bytes);
  passwd entry{};
  passwd* found = nullptr;
  get(key, &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) {
    return fail(Reason::not_found, fmt::format("the Unix user {} was not found", shown),
                "create it, or check the directory service");
  }
  return UnixUser{entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir, entry.pw_shell};
}

}  // namespace

Result<UnixUser> find_user(const std::string& name) {
  return look_up(getpwnam_r, name.c_str(), in_quotes(name));
}

Result<UnixUser> find_user(uid_t uid) { return look_up(getpwuid_r, uid, std::to_string(uid)); }

Result<UnixUser> find_tenant_user(const std::string& name, std::int64_t least_uid) {
  auto user = find_user(name);
  if (user && (user->uid == 0 || user->gid == 0)) {
    return fail(Reason::forbidden,
                fmt::format("the Unix user {} has root's uid or gid", in_quotes(name)),
                "give the tenant an unprivileged user");
  }
  // Without root the only user to be had is our own, which guards nothing.
  if (user && geteuid() == 0 &&
      (std::cmp_less(user->uid, least_uid) || user->uid == nobody || user->name == "slurm")) {
    return fail(
        Reason::forbidden,
        fmt::format("the Unix user {} (uid {}) is a system user", in_quotes(name), user->uid),
        fmt::format(
            "give the tenant a user of its own, with a uid from {} up ([site] min_tenant_uid)",
            least_uid));
  }
  return user;
}

Result<void> become(const UnixUser& user, Reach reach) {
  const uid_t owner = reach == Reach::of_user ? user.uid : nobody;
  int death_signal = 0;  // A change of ids clears it.
  prctl(PR_GET_PDEATHSIG, &death_signal);
  if (geteuid() == 0) {
    if (initgroups(user.name.c_str(), user.gid) != 0 ||
        setresgid(user.gid, user.gid, user.gid) != 0 || setresuid(owner, user.uid, owner) != 0) {
      return fail(Reason::forbidden,
                  fmt::format("cannot become the user {}: {}", in_quotes(user.name), errno_text()),
                  "let the daemon start with CAP_SETUID and CAP_SETGID");
    }
  } else if (geteuid() != user.uid) {
    return fail(Reason::forbidden,
                fmt::format("only root can act as the user {}", in_quotes(user.name)),
                "start the daemon as root, or map the tenant to the daemon's own user");
  }
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_PDEATHSIG, death_signal);
  return {};
}

Result<void> act_as(const UnixUser& user, const std::function<void()>& work) {
  const uid_t own_uid = geteuid();
  const gid_t own_gid = getegid();
  int death_signal = 0;  // A change of ids clears it.
  prctl(PR_GET_PDEATHSIG, &death_signal);
  Result<void> done;
  if (setegid(user.gid) == 0 && seteuid(user.uid) == 0) {
    prctl(PR_SET_PDEATHSIG, death_signal);
    work();
  } else {
    done = fail(Reason::forbidden,
                fmt::format("cannot act as the user {}: {}", in_quotes(user.name), errno_text()),
                "start the daemon as root, with CAP_SETUID and CAP_SETGID");
  }
  if (seteuid(own_uid) != 0 || setegid(own_gid) != 0) std::abort();
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_PDEATHSIG, death_signal);
  return done;
}

void create_folder_for(const UnixUser& user, const std::string& parent, const std::string& name) {
  const auto all = Folder::at(parent);
  if (!all || geteuid() != 0) return;
  struct stat status{};
  // An empty folder of root's is what a kill between the next two steps leaves.
  if (fstatat(all->fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid == 0) {
    unlinkat(all->fd(), name.c_str(), AT_REMOVEDIR);
  }
  if (mkdirat(all->fd(), name.c_str(), 0700) != 0) return;
  const auto own = all->enter(name);
  if (!own || fchown(own->fd(), user.uid, user.gid) != 0)
    unlinkat(all->fd(), name.c_str(), AT_REMOVEDIR);
}

Result<void> drop_privilege(const std::string& user, const std::string& state_dir) {
  namespace fs = std::filesystem;
  if (geteuid() != 0) return {};
  const auto found = find_user(user);
  if (!found) return fail(found.error());

  const auto unusable = [&](const std::string& why) {
    return fail(Reason::unavailable,
                fmt::format("the user {} cannot use the state folder {}: {}", in_quotes(user),
                            state_dir, why),
                fmt::format("give it to that user (chown -R {} {}) with a way through its parents, "
                            "or choose another",
                            user, state_dir));
  };
  std::error_code problem;
  const mode_t mask = umask(022);
  fs::create_directories(state_dir, problem);
  umask(mask);
  if (problem) return unusable(problem.message());
  // A folder with files in it may be a mistyped /var/lib, which must stay as it is.
  const auto is_note = [](const fs::directory_entry& entry) {
    return entry.path().filename().string().starts_with(first_note_prefix);
  };
  const fs::directory_iterator entries{state_dir, problem};
  if (!problem && std::all_of(begin(entries), end(entries), is_note) &&
      (chmod(state_dir.c_str(), 0700) != 0 ||
       chown(state_dir.c_str(), found->uid, found->gid) != 0)) {
    return unusable(errno_text());
  }
  if (auto became = become(*found); !became) return became;
  if (access(state_dir.c_str(), R_OK | W_OK | X_OK) != 0) return unusable(errno_text());
  return {};
}

}  // namespace spillway
