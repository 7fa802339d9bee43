#include "config/edit.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <ranges>
#include <regex>
#include <set>

#include "core/base/text.hpp"

namespace spillway {
namespace {

using LineNumbers = std::set<std::size_t>;  // From 1.

// A table's own place is its heading, or its braces.
LineNumbers lines_of(const toml::node& top) {
  LineNumbers lines;
  for (std::vector open{&top}; !open.empty();) {
    const toml::node& node = *open.back();
    open.pop_back();
    for (auto line = node.source().begin.line; line <= node.source().end.line; ++line)
      lines.insert(line);
    if (!node.is_table()) continue;
    for (const auto& entry : *node.as_table()) open.push_back(&entry.second);
  }
  return lines;
}

LineNumbers lines_listing(const toml::table& root, const std::string& name) {
  LineNumbers lines;
  for (const auto& entry : *root["partitions"].as_table()) {
    const toml::array* list = (*entry.second.as_table())["tenants"].as_array();
    if (list == nullptr) continue;
    for (const toml::node& each : *list) {
      if (each.value<std::string>() == name) lines.insert(each.source().begin.line);
    }
  }
  return lines;
}

}  // namespace

Result<std::string> with_tenant(std::string text, const std::string& path, const std::string& name,
                                const Config::Tenant& tenant) {
  const char* end = text.contains("\r\n") ? "\r\n" : "\n";
  if (!text.ends_with('\n')) text += end;
  text += fmt::format("{0}[tenants.{1}]{0}", end, name);
  for (const auto& [key, value] : {std::pair{"key", tenant.key}, std::pair{"user", tenant.user},
                                   std::pair{"account", tenant.account}}) {
    // A JSON string is also a TOML string.
    if (!value.empty()) text += fmt::format("{} = {}{}", key, to_json(value), end);
  }
  if (const auto config = parse_config(text, path); !config) {
    return fail(
        config.error().reason,
        fmt::format("the config would not be valid with tenant {}: {}", name, config.error().cause),
        config.error().fix);
  }
  return text;
}

Result<std::string> without_tenant(const std::string& text, const std::string& path,
                                   const std::string& name) {
  const auto before = parse_config(text, path);
  if (!before) return fail(before.error());
  if (!before->tenants.contains(name)) return text;
  const toml::table root = toml::parse(text, path);
  const LineNumbers dropped = lines_of(*root["tenants"][name].node());
  const LineNumbers listing = lines_listing(root, name);
  const std::regex item{fmt::format(R"(["']{0}["'] *, *|(, *)?["']{0}["'](?! *,))", name)};

  std::vector<std::string> kept;
  std::size_t number = 0;
  for (const std::string_view line : split_at(text, '\n')) {
    if (dropped.contains(++number)) continue;
    kept.emplace_back(line);
    if (listing.contains(number))
      kept.back() =
          std::regex_replace(kept.back(), item, "", std::regex_constants::format_first_only);
  }
  std::string changed = fmt::to_string(fmt::join(kept, "\n"));
  const auto after = parse_config(changed, path);
  auto others = before->tenants;
  others.erase(name);
  if (after && std::ranges::equal(std::views::keys(after->tenants), std::views::keys(others)))
    return changed;
  return fail(Reason::invalid,
              fmt::format("tenant {} cannot be taken out of {} line by line", name, path),
              "take it out by hand, and run 'spillway site reload'");
}

}  // namespace spillway
