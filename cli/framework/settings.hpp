// A tenant's settings. An option beats a variable, which beats the profile in config.toml.
#pragma once

#include <array>

#include "cli/framework/command.hpp"
#include "cli/framework/profiles.hpp"

namespace spillway::cli {

struct Setting {
  const char* key;  // In a profile.
  const char* option;
  const char* variable;
};

inline constexpr Setting ledger_setting{"ledger", "--ledger", "SPILLWAY_LEDGER"};
inline constexpr Setting key_setting{"key", "--key", "SPILLWAY_KEY"};
inline constexpr Setting ca_setting{"ca_file", "--ca-file", "SPILLWAY_CA_FILE"};
inline constexpr Setting site_setting{"site", "--site", "SPILLWAY_SITE"};
inline constexpr Setting project_setting{"project", "--project", "SPILLWAY_PROJECT"};
inline constexpr std::array all_settings{ledger_setting, key_setting, ca_setting, site_setting,
                                         project_setting};

// Both are empty if nothing sets it.
struct Chosen {
  std::string value;
  std::string source;  // An option, a variable or the file's path.
};

Chosen setting_of(const Arguments& arguments, const Setting& setting);

// The same, without a look at the file.
Chosen option_or_variable(const Arguments& arguments, const char* option, const char* variable);

const Profiles& all_profiles();
Chosen profile_name(const Arguments& arguments);

// Empty if there is no home for it.
std::string config_path();
// Empty if there is no such file.
std::string config_text();

}  // namespace spillway::cli
