// The text of a tenant's config.toml.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace spillway::cli {

// Values by their keys, such as "ledger". Paths are absolute.
using Profile = std::map<std::string, std::string>;
using Profiles = std::map<std::string, Profile>;

Result<void> check_profile_name(std::string_view name);

// `path` names the file in messages, and anchors its relative paths.
Result<Profiles> parse_profiles(std::string_view text, const std::string& path);

// Sets these values in one profile, which it may add. All other lines stay as they are.
Result<std::string> with_profile(std::string_view text, const std::string& path,
                                 const std::string& name, const Profile& values);

}  // namespace spillway::cli
