// spillway setup
#include <fmt/core.h>

#include <filesystem>

#include "adapters/files/environment.hpp"
#include "adapters/files/files.hpp"
#include "cli/framework/connection.hpp"
#include "cli/keys/commands.hpp"
#include "cli/keys/key_files.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

namespace fs = std::filesystem;
using enum Parameter::Kind;

std::string without_slash(std::string_view url) {
  url = trimmed(url);
  while (url.ends_with('/')) url.remove_suffix(1);
  return std::string{url};
}

std::string usual_key_file(const std::string& profile) {
  return fs::path{config_path()}.lexically_normal().replace_filename(profile + ".key");
}

// What the profile has, with what was given in its place.
Profile wanted_profile(const Arguments& arguments, Profile profile, const std::string& name) {
  const std::string url = without_slash(arguments.get("LEDGER_URL"));
  if (profile.contains("ledger") && without_slash(profile["ledger"]) != url) {
    throw Failure{Reason::conflict,
                  fmt::format("the profile {} is for the ledger {}", name, profile["ledger"]),
                  "name another with --profile, or change it in " + config_path()};
  }
  profile["ledger"] = url;
  for (const Setting& setting : {key_setting, ca_setting}) {
    const auto [path, source] = option_or_variable(arguments, setting.option, setting.variable);
    const bool is_variable = source == setting.variable;
    if (path.empty() || (is_variable && profile.contains(setting.key))) continue;
    profile[setting.key] = fs::absolute(path).lexically_normal();
    if (is_variable) say(fmt::format("the profile takes {} from {}", path, source));
  }
  for (const Setting& setting : {site_setting, project_setting}) {
    if (!arguments.has(setting.option)) continue;
    const std::string& value = profile[setting.key] = arguments.get(setting.option);
    if (trimmed(value).empty() || printable(value) != value) {
      throw Failure{Reason::invalid,
                    fmt::format("{} cannot be {}", setting.option, in_quotes(value)),
                    "use printable text, or leave it out"};
    }
  }
  profile.try_emplace("key", usual_key_file(name));
  return profile;
}

void make_private_folder(const fs::path& folder) try {
  if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
} catch (const fs::filesystem_error& error) {
  throw Failure{Reason::unavailable,
                fmt::format("cannot make {}: {}", folder.string(), error.code().message()),
                "set XDG_CONFIG_HOME to a folder that you can write"};
}

void tell_next_step(const ledger::Endpoint& endpoint, const SecretKey& key, const Chosen& name) {
  const std::string picked = name.value == "default" ? "" : " --profile " + name.value;
  const auto party = ledger::Client{endpoint, key}.whoami();
  if (party) {
    print(fmt::format("The ledger knows this key as {} {}.\n", name_of(party->role),
                      printable(party->name)));
    if (party->role == ledger::Role::tenant)
      print(fmt::format("Try a job: spillway submit{} --wait --wrap hostname\n", picked));
    return;
  }
  if (party.error().reason != Reason::unauthenticated) throw Failure{party.error()};
  print(fmt::format(
      "\nSend this public key to the market's admin, and to the operators of the sites that you "
      "want:\n\n{}\nThe admin saves it as FILE, and runs: spillway ledger add-tenant NAME FILE\n"
      "Then `spillway whoami{}` shows your credit, and which sites serve you.\n",
      key.public_key().pem(), picked));
}

int set_up(const Arguments& arguments) {
  const std::string path = config_path();
  if (path.empty()) {
    throw Failure{Reason::invalid, "there is no folder for your settings",
                  "set HOME or XDG_CONFIG_HOME"};
  }
  const Chosen name = profile_name(arguments);
  const std::string text = config_text();
  Profile profile =
      wanted_profile(arguments, must(parse_profiles(text, path))[name.value], name.value);
  const std::string changed = must(with_profile(text, path, name.value, profile));
  const ledger::Endpoint endpoint{.url = profile["ledger"], .ca_file = profile["ca_file"]};
  must(ledger::Client{endpoint, std::nullopt}.info());  // A mistyped address is not kept.

  make_private_folder(fs::path{path}.parent_path());
  const std::string& key_file = profile["key"];
  // A key that was named and is missing is more likely a typing error than a wish for a new one.
  if (access(key_file.c_str(), F_OK) != 0 && key_file == usual_key_file(name.value)) {
    write_key_pair(key_file);
    print(fmt::format("Made the private key {}. Back it up, and never share it.\n",
                      printable(key_file)));
  }
  const SecretKey key = must(read_secret_key(key_file));
  // The file may be a link into a repository of settings.
  if (changed != text) replace_file(fs::weakly_canonical(path), changed, 0600);
  print(fmt::format("The profile {} is in {}.\n", name.value, printable(path)));
  for (const Setting& setting : all_settings) {
    const std::string other = environment_variable(setting.variable);
    if (!other.empty() && other != profile[setting.key])
      say(fmt::format("{} is set, and overrides the profile", setting.variable));
  }
  tell_next_step(endpoint, key, name);
  return 0;
}

}  // namespace

Command setup_command() {
  return {.name = "setup",
          .summary = "Make a key, and remember it and the market's ledger",
          .parameters = {{word, "LEDGER_URL", "The address that the market's admin gave you"},
                         {option, "--profile", "Keep it apart from other markets or keys", "NAME"},
                         {option, "--key", "Use this private key, and make none", "FILE"},
                         {option, "--ca-file", "The private CA of the ledger", "FILE"},
                         {option, "--site", "Where jobs run by default", "NAME"},
                         {option, "--project", "The tag that jobs get by default", "TEXT"}},
          .example = "spillway setup https://ledger.example.org:7420",
          .run = set_up,
          .details = "Run it again to change a setting. It never replaces a key's file."};
}

}  // namespace spillway::cli
