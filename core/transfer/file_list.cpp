#include "core/transfer/file_list.hpp"

#include <algorithm>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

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

void describe(Json& json, FileListItem& item) {
  describe(json, item.entry);
  json.sparse("offset", item.offset);
  json.sparse("chunks", item.chunks);
}

void describe(Json& json, FileListPage& page) {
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

bool is_copy_of(const FileEntry& file, const FileEntry& copy) {
  constexpr std::int64_t second = 1'000'000'000;
  if (copy.kind != file.kind) return false;
  if (file.kind != FileKind::file) return copy.target == file.target;
  return copy.size == file.size && (copy.modified_ns == file.modified_ns ||
                                    copy.modified_ns == file.modified_ns / second * second);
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

}  // namespace spillway
