#include "cli/files/job_inputs.hpp"

#include <algorithm>

#include "core/base/input_limits.hpp"

namespace spillway::cli {
namespace {

constexpr std::size_t list_bytes_max = 512 * limits::mib;

bool has_chunks(const Folder& root, const FileEntry& local, const FileListItem& item) {
  std::int64_t offset = item.offset;
  return std::ranges::all_of(item.chunks, [&](const std::string& hash) {
    const auto data = root.read(local.path.data, offset, limits::chunk_bytes);
    offset += limits::chunk_bytes;
    return data && sha256_hex(*data) == hash;
  });
}

}  // namespace

JobInputs JobInputs::listed_at(Remote& remote, Timestamp posted_at) try {
  JobInputs inputs;
  FileCall file_call{.action = FileAction::inputs};
  for (std::size_t bytes = 0; bytes < list_bytes_max;) {
    const Remote::Answer answer = remote.run(file_call);
    if (answer.data.empty()) return inputs;
    auto page = from_json<FileListPage>(answer.data);
    file_call.page = sha256_hex(answer.data);
    if (!page || !inputs.pages_.insert(file_call.page).second) break;
    for (FileListItem& item : page->items) inputs.add(std::move(item));
    if (!answer.more) return inputs;
    bytes += answer.data.size();
  }
  return JobInputs{posted_at};
} catch (const Failure& failure) {
  if (failure.error.reason != Reason::not_found) throw;
  return JobInputs{posted_at};
}

void JobInputs::add(FileListItem item) {
  if (item.offset < 0 || item.offset > item.entry.size || item.entry.size > INT64_MAX / 2) return;
  std::vector<FileListItem>& items = sent_[item.entry.path.data];
  items.push_back(std::move(item));
}

bool JobInputs::is_untouched(const FileEntry& entry) const {
  const auto found = sent_.find(entry.path.data);
  return found != sent_.end() && std::ranges::any_of(found->second, [&](const FileListItem& item) {
           return is_copy_of(item.entry, entry);
         });
}

bool JobInputs::may_be_untouched(const FileEntry& entry) const {
  if (!unlisted_until_) return is_untouched(entry);
  return entry.kind != FileKind::file ||
         from_unix(entry.modified_ns / 1'000'000'000) < *unlisted_until_;
}

bool JobInputs::is_as_sent(const std::string& path, const Folder& root,
                           const FileEntry& local) const {
  const auto found = sent_.find(path);
  if (found == sent_.end()) return false;
  const std::vector<FileListItem>& items = found->second;
  return std::ranges::any_of(items, [&](const FileListItem& first) {
    const FileEntry& sent = first.entry;
    if (first.offset > 0 || sent.kind != local.kind || sent.size != local.size ||
        sent.target != local.target || first.chunks.empty() != (sent.size == 0))
      return false;
    // A large file is listed in several parts.
    return std::ranges::all_of(items, [&](const FileListItem& part) {
      return !is_copy_of(sent, part.entry) || has_chunks(root, local, part);
    });
  });
}

}  // namespace spillway::cli
