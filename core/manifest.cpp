#include "core/manifest.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace spillway {

void describe(Json& json, FileEntry& entry) {
  json.field("path", entry.path);
  json.field("kind", entry.kind);
  json.sparse("size", entry.size);
  json.sparse("modified_ns", entry.modified_ns);
  json.sparse("executable", entry.executable);
  json.sparse("owner_only", entry.owner_only);
  json.sparse("closed", entry.closed);
  json.sparse("target", entry.target);
}

void describe(Json& json, ManifestItem& item) {
  describe(json, item.entry);
  json.sparse("offset", item.offset);
  json.sparse("chunks", item.chunks);
}

void describe(Json& json, ManifestPage& page) {
  json.version(1);
  json.field("items", page.items);
}

bool is_plain_path(std::string_view path) {
  if (path.empty() || path.size() > limits::file_path_bytes || path.contains('\0')) return false;
  const auto names = split_at(path, '/');
  return names.size() <= limits::folder_depth && std::ranges::none_of(names, [](auto name) {
           return name.empty() || name == "." || name == "..";
         });
}

bool is_contained_link(const FileEntry& link) {
  const std::string& target = link.target.data;
  if (target.empty() || target.starts_with('/') || target.contains('\0') ||
      target.size() > limits::file_path_bytes) {
    return false;
  }
  auto levels = std::ranges::count(link.path.data, '/');
  for (const std::string_view name : split_at(target, '/')) {
    if (name == "..") {
      if (levels-- == 0) return false;
    } else if (!name.empty() && name != ".") {
      levels = 0;
    }
  }
  return true;
}

Result<std::int64_t> parse_bytes(std::string_view text) {
  constexpr std::string_view letters = "kmgtp";
  const std::size_t unit_at = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = parse_integer(text.substr(0, unit_at));
  const std::string unit = lower_case(trimmed(text.substr(unit_at)));
  for (std::size_t power = 0; count && power < letters.size(); ++power) {
    const std::string letter{letters[power]};
    const std::size_t shift = 10 * (power + 1);
    if ((unit == letter || unit == letter + "b" || unit == letter + "ib") &&
        *count < std::int64_t{1} << (60 - shift)) {
      return *count << shift;
    }
  }
  return fail(Reason::invalid, in_quotes(text) + " is not a size",
              "write a whole number with K, M, G, T or P, such as 500M or 100G");
}

std::string format_bytes(std::int64_t bytes) {
  constexpr auto units = words("KiB", "MiB", "GiB", "TiB", "PiB", "EiB");
  if (bytes < 1024) return fmt::format("{} B", bytes);
  std::size_t unit = 0;
  for (; bytes >= std::int64_t{1024} * 1024; bytes /= 1024) ++unit;
  return fmt::format("{:.1f} {}", static_cast<double>(bytes) / 1024, units.at(unit));
}

}  // namespace spillway
