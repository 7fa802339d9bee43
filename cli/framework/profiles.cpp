#include "cli/framework/profiles.hpp"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "adapters/files/environment.hpp"
#include "adapters/toml/reader.hpp"

namespace spillway::cli {
namespace {

using settings::Reader;
using settings::Value;

Reader file_name(std::string& into) {
  return [&into](const Value& value) {
    const std::string given = value.text("acme.key");
    const std::string home = environment_variable("HOME");
    if (!given.starts_with("~/") || !home.starts_with('/')) return settings::path(into)(value);
    into = home + given.substr(1);
  };
}

Reader profile(Profile& into) {
  return [&into](const Value& value) {
    using settings::optional;
    read_keys(value, {{"ledger", optional, settings::text(into["ledger"], "https://example.org")},
                      {"key", optional, file_name(into["key"])},
                      {"ca_file", optional, file_name(into["ca_file"])},
                      {"site", optional, settings::text(into["site"], "hilltop")},
                      {"project", optional, settings::text(into["project"], "climate")}});
    std::erase_if(into, [](const auto& entry) { return entry.second.empty(); });
  };
}

std::string line_for(const std::string& key, const std::string& value) {
  std::ostringstream line;
  line << key << " = "
       << toml::toml_formatter{toml::value{value}, toml::format_flags::allow_unicode_strings};
  return line.str();
}

// The file's lines, of which some may have grown into several.
std::vector<std::string> edited_lines(std::string_view text, const std::string& name,
                                      const Profile& values) {
  const std::string end = text.contains("\r\n") ? "\r" : "";
  const auto pieces = split_at(text, '\n');
  std::vector<std::string> lines{pieces.begin(), pieces.end()};
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  const toml::table root = toml::parse(text);
  const auto own = root["profiles"][name];
  const auto line_of = [&](const toml::node& node) -> std::string& {
    return lines.at(node.source().begin.line - 1);
  };
  if (!own && !lines.empty()) lines.push_back(end);
  if (!own) lines.push_back(fmt::format("[profiles.{}]{}", name, end));
  for (const auto& [key, value] : values) {
    if (own[key]) {
      line_of(*own[key].node()) = line_for(key, value) + end;
    } else {
      (own ? line_of(*own.node()) : lines.back()) += "\n" + line_for(key, value) + end;
    }
  }
  return lines;
}

}  // namespace

Result<void> check_profile_name(std::string_view name) {
  constexpr std::size_t bytes_max = 64;
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '-' || each == '_';
  };
  if (!name.empty() && name.size() <= bytes_max && std::ranges::all_of(name, is_plain)) return {};
  return fail(Reason::invalid, in_quotes(name) + " cannot be a profile's name",
              fmt::format("use 1 to {} letters, digits, - and _", bytes_max));
}

Result<Profiles> parse_profiles(std::string_view text, const std::string& path) {
  Profiles profiles;
  const auto read = settings::read_document(text, path, [&](const Value& whole) {
    read_keys(whole, {{"profiles", settings::optional,
                       settings::each(profiles, profile, check_profile_name)}});
  });
  if (!read) return fail(read.error());
  return profiles;
}

Result<std::string> with_profile(std::string_view text, const std::string& path,
                                 const std::string& name, const Profile& values) {
  auto wanted = parse_profiles(text, path);
  if (!wanted) return fail(wanted.error());
  Profile changes;
  for (const auto& [key, value] : values) {
    if (std::exchange((*wanted)[name][key], value) != value) changes[key] = value;
  }
  if (changes.empty()) return std::string{text};
  std::string changed = fmt::format("{}\n", fmt::join(edited_lines(text, name, changes), "\n"));
  if (parse_profiles(changed, path) == wanted) return changed;
  return fail(Reason::invalid,
              fmt::format("the profile {} in {} cannot be changed line by line", name, path),
              "change it by hand");
}

}  // namespace spillway::cli
