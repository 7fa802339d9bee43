#include "adapters/workspace/uploads.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <future>

#include "adapters/files/tree.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::workspace {
namespace {

constexpr const char* uploads_name = "uploads";
constexpr std::size_t synced_singly_max = 32;

std::chrono::nanoseconds time_now() { return std::chrono::system_clock::now().time_since_epoch(); }

// The chunks as one sender sees them.
struct Store {
  const Folder& uploads;
  const std::string& delegate;

  [[nodiscard]] std::string mark_of(const std::string& hash) const { return hash + "." + delegate; }

  // It then counts as used just now.
  [[nodiscard]] bool touch(const std::string& name) const {
    return utimensat(uploads.fd(), name.c_str(), nullptr, AT_SYMLINK_NOFOLLOW) == 0;
  }

  [[nodiscard]] bool shows(const std::string& hash) const {
    return delegate.empty() || touch(mark_of(hash));
  }
};

std::unexpected<Error> missing_chunk() {
  return fail(Reason::not_found, "part of the upload is missing or damaged at the site",
              "send it again");
}

Result<std::string> read_chunk(const Store& store, const std::string& hash) {
  if (!is_sha256(hash)) return fail(Reason::invalid, in_quotes(hash) + " is no SHA-256");
  if (!store.shows(hash)) return missing_chunk();
  const Folder& uploads = store.uploads;
  auto data = uploads.read(hash, 0, limits::chunk_bytes);
  if (data ? sha256_hex(*data) == hash : data.error().reason != Reason::not_found) return data;
  unlinkat(uploads.fd(), hash.c_str(), 0);
  return missing_chunk();
}

// The bytes of its file that an item holds.
std::int64_t bytes_in(const FileListItem& item) {
  return std::min(item.entry.size - item.offset, std::ssize(item.chunks) * limits::chunk_bytes);
}

// What an item weighs beyond the same part of the file that it replaces.
std::int64_t growth_by(const FileListItem& item, const Folder& target) {
  const std::int64_t weight = weight_of(bytes_in(item));
  const auto old = entry_at(target, item.entry.path.data);
  return old ? weight - std::clamp<std::int64_t>(weight_of(old->size) - item.offset, 0, weight)
             : weight;
}

Result<FileListPage> read_page(const Store& store, const std::string& hash) {
  const auto text = read_chunk(store, hash);
  if (!text) return fail(text.error());
  auto page = from_json<FileListPage>(*text, UnknownFields::refuse);
  if (!page) return fail(Reason::invalid, "in the file list, " + page.error().cause);
  std::int64_t bytes = 0;
  for (const FileListItem& item : page->items) {
    if (item.offset < 0 || item.offset > item.entry.size || item.entry.modified_ns < 0 ||
        (item.chunks.empty() && item.entry.size > 0)) {
      return fail(Reason::invalid, "the file list misstates " + in_quotes(item.entry.path.data));
    }
    bytes += bytes_in(item);
  }
  if (page->items.size() > limits::file_call_items || bytes > limits::file_list_page_data_bytes) {
    return fail(Reason::too_large, "a page of the file list is too large");
  }
  return page;
}

Result<void> unpack_file(const Store& store, const FileListItem& item, const TreeWriter& writer) {
  const FileEntry& file = item.entry;
  if (item.offset > 0 && item.offset > writer.bytes_written(file)) {
    if (writer.has_whole(file)) return {};  // The page is a repeat.
    return fail(Reason::conflict, "the start of " + in_quotes(file.path.data) + " is gone",
                "send it again");
  }
  if (file.size == 0) return writer.write(file, 0, "");
  std::int64_t offset = item.offset;
  std::future<Result<std::string>> next;  // Another core reads and checks it meanwhile.
  for (auto hash = item.chunks.begin(); hash != item.chunks.end();) {
    const auto data = next.valid() ? next.get() : read_chunk(store, *hash);
    if (++hash != item.chunks.end()) next = std::async(read_chunk, std::cref(store), *hash);
    if (!data) return fail(data.error());
    if (data->empty() || std::ssize(*data) != std::min(file.size - offset, limits::chunk_bytes)) {
      return fail(Reason::invalid,
                  "the file list misstates the size of " + in_quotes(file.path.data));
    }
    if (auto written = writer.write(file, offset, *data); !written) return written;
    offset += std::ssize(*data);
  }
  return {};
}

}  // namespace

Result<std::vector<std::string>> missing_uploads(const Folder& scratch,
                                                 const std::vector<Chunk>& chunks,
                                                 const std::string& delegate) {
  const auto uploads = scratch.make(uploads_name);
  if (!uploads) return fail(uploads.error());
  const Store store{*uploads, delegate};
  std::vector<std::string> missing;
  for (const auto& [hash, size] : chunks) {
    if (!is_sha256(hash)) return fail(Reason::invalid, in_quotes(hash) + " is no SHA-256");
    const auto entry = entry_at(*uploads, hash);
    if (!entry || entry->size != size || !store.shows(hash) || !store.touch(hash))
      missing.push_back(hash);
  }
  return missing;
}

Result<void> store_uploads(const Folder& scratch, Quotas& quotas, const std::vector<Chunk>& chunks,
                           std::string_view data, const std::string& delegate) {
  const auto uploads = scratch.make(uploads_name);
  if (!uploads) return fail(uploads.error());
  // A chunk that was cut short shows by its size, and other damage when it is read.
  const TreeWriter writer{*uploads, TreeWriter::Sync::never, TreeWriter::Naming::at_once};
  for (const auto& [hash, size] : chunks) {
    const std::string_view content = data.substr(0, static_cast<std::size_t>(size));
    data.remove_prefix(content.size());
    if (size > limits::chunk_bytes || std::ssize(content) != size || sha256_hex(content) != hash) {
      return fail(Reason::conflict, "a chunk does not match its hash",
                  "send it again, while nothing changes the files");
    }
    auto done = quotas.take_room(Area::scratch, weight_of(size));
    if (done)
      done = writer.write({.path = {hash}, .size = size, .modified_ns = time_now().count()}, 0,
                          content);
    if (done && !delegate.empty()) {
      const std::string mark = Store{*uploads, delegate}.mark_of(hash);
      done = writer.write({.path = {mark}, .modified_ns = time_now().count()}, 0, "");
    }
    if (!done) return done;
  }
  return {};
}

Result<void> unpack(const Folder& scratch, const std::string& page, const Folder& target, Area area,
                    Quotas& quotas, const std::string& delegate) {
  const auto uploads = scratch.make(uploads_name);
  if (!uploads) return fail(uploads.error());
  const Store store{*uploads, delegate};
  const auto listed = read_page(store, page);
  if (!listed) return fail(listed.error());
  std::int64_t bytes = 0;
  for (const FileListItem& item : listed->items) bytes += growth_by(item, target);
  auto done = quotas.take_room(area, bytes);
  // A job's folder is of no use until it is whole, so many files can share one sync.
  const bool syncs_once = area == Area::scratch && listed->items.size() > synced_singly_max;
  const TreeWriter writer{
      target, syncs_once ? TreeWriter::Sync::never : TreeWriter::Sync::each_file,
      area == Area::scratch ? TreeWriter::Naming::at_once : TreeWriter::Naming::when_whole};
  for (const FileListItem& item : listed->items) {
    if (!done) break;
    done = item.entry.kind == FileKind::file ? unpack_file(store, item, writer)
                                             : writer.make(item.entry);
  }
  if (done && syncs_once && syncfs(target.fd()) != 0) return target.failure("write", "");
  return done;
}

Result<void> drop_uploads(const Folder& scratch, Seconds unused_for) {
  const auto uploads = scratch.enter(uploads_name);
  if (!uploads)
    return uploads.error().reason == Reason::not_found ? Result<void>{} : fail(uploads.error());
  const auto oldest = time_now() - unused_for;
  return walk_tree(*uploads, {.recursive = false},
                   [&](const FileEntry& entry, const Folder& parent) {
                     if (entry.modified_ns < oldest.count())
                       unlinkat(parent.fd(), entry.path.data.c_str(), 0);
                     return true;
                   });
}

}  // namespace spillway::workspace
