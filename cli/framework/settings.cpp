#include "cli/framework/settings.hpp"

#include <fmt/format.h>

#include <ranges>

#include "adapters/files/environment.hpp"
#include "adapters/files/files.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

constexpr std::size_t config_bytes_max = 64 * limits::kib;

Profile profile_of(const Arguments& arguments) {
  const Profiles& profiles = all_profiles();
  const auto [name, source] = profile_name(arguments);
  if (profiles.contains(name)) return profiles.at(name);
  if (source.empty()) return {};
  throw Failure{
      Reason::not_found,
      fmt::format("{} names the profile {}, which is not in {}", source, name, config_path()),
      fmt::format("run 'spillway setup --profile {} LEDGER_URL'{}{}", name,
                  profiles.empty() ? "" : ", or use one of ",
                  fmt::join(std::views::keys(profiles), ", "))};
}

}  // namespace

Chosen option_or_variable(const Arguments& arguments, const char* option, const char* variable) {
  if (arguments.has(option)) return {arguments.get(option), option};
  std::string value = environment_variable(variable);
  return value.empty() ? Chosen{} : Chosen{std::move(value), variable};
}

Chosen setting_of(const Arguments& arguments, const Setting& setting) {
  // It is read first, so that a misspelt profile is never passed over.
  const Profile profile = profile_of(arguments);
  Chosen given = option_or_variable(arguments, setting.option, setting.variable);
  if (!given.source.empty() || !profile.contains(setting.key)) return given;
  return {profile.at(setting.key), config_path()};
}

const Profiles& all_profiles() {
  static const Profiles profiles = must(parse_profiles(config_text(), config_path()));
  return profiles;
}

Chosen profile_name(const Arguments& arguments) {
  Chosen name = option_or_variable(arguments, "--profile", "SPILLWAY_PROFILE");
  if (name.source.empty()) return {"default", ""};
  must(check_profile_name(name.value));
  return name;
}

std::string config_path() {
  std::string folder = environment_variable("XDG_CONFIG_HOME");
  if (folder.starts_with('/')) return folder + "/spillway/config.toml";
  folder = environment_variable("HOME");
  return folder.starts_with('/') ? folder + "/.config/spillway/config.toml" : "";
}

std::string config_text() {
  const std::string path = config_path();
  return access(path.c_str(), F_OK) == 0 ? must(read_file(path, config_bytes_max)) : "";
}

}  // namespace spillway::cli
