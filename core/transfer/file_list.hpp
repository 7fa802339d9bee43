// Files as they are listed and sent. Names are bytes, since Linux does not ask that they be text.
#pragma once

#include "core/base/json.hpp"

namespace spillway {

enum class FileKind { file, folder, link, special };
constexpr auto names_of(FileKind) { return words("file", "folder", "link", "special"); }

struct FileEntry {
  Bytes path;  // Relative, with '/' between its names.
  FileKind kind = FileKind::file;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  bool executable = false;
  bool owner_only = false;
  bool closed = false;  // Whoever listed it may not read it.
  Bytes target;         // Of a link.
};
void describe(Json& json, FileEntry& entry);

// An entry with its content, or for a large file the part of it that starts at `offset`.
struct FileListItem {
  FileEntry entry;
  std::int64_t offset = 0;
  std::vector<std::string> chunks;  // SHA-256s. All but a file's last have `limits::chunk_bytes`.
};
void describe(Json& json, FileListItem& item);

// As much of an upload as one call unpacks. It is stored as a chunk itself.
struct FileListPage {
  std::vector<FileListItem> items;
};
void describe(Json& json, FileListPage& page);

// Whether the path is made of plain names alone, within our limits.
bool is_plain_path(std::string_view path);

// Whether a link can lead nowhere outside the tree that it is listed in. A ".." may only start its
// target: after another link it could climb out.
bool is_contained_link(const FileEntry& link);

// Whether `copy` has the size and the time of `file`. Some file systems keep whole seconds only.
bool is_copy_of(const FileEntry& file, const FileEntry& copy);

// What a file counts as against a quota, which thereby also bounds the number of files.
inline std::int64_t weight_of(std::int64_t size) { return size < 4096 ? 4096 : size; }

}  // namespace spillway
