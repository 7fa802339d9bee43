// Unix users, and becoming one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>

#include "core/base/error.hpp"

namespace spillway {

struct UnixUser {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::string home;
  std::string shell;
};

// These ask NSS, so they may block, and `not_found` may be a directory's outage.
Result<UnixUser> find_user(const std::string& name);
Result<UnixUser> find_user(uid_t uid);

// `forbidden` for root, a user of root's group, Slurm's user, nobody, and a uid below the least.
Result<UnixUser> find_tenant_user(const std::string& name, std::int64_t least_uid = 1);

// Takes the user's ids and groups for good, and shuts out that user's debuggers. An ordinary user
// can become only itself.
// Out of reach, only its effective uid is the user's, who then cannot send it signals.
enum class Reach { of_user, out_of_reach };
Result<void> become(const UnixUser& user, Reach reach = Reach::of_user);

// Does the work under the user's effective ids, by which munged and sackd know their caller. Its
// real ids stay, so that the user cannot stop this process. No other thread may run.
Result<void> act_as(const UnixUser& user, const std::function<void()>& work);

// As root: makes a folder for the user alone, unless it exists. Root may be squashed there, so
// nothing may depend on this working.
void create_folder_for(const UnixUser& user, const std::string& parent, const std::string& name);

// What root leaves in a state folder under such a name keeps that folder new.
inline constexpr std::string_view first_note_prefix = "marked-";

// As root: gives `state_dir` to the user if it is new or empty, and becomes that user; `not_found`
// means that there is no such user. As anyone else it does nothing.
Result<void> drop_privilege(const std::string& user, const std::string& state_dir);

}  // namespace spillway
