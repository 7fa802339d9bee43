#include "adapters/workspace/file_calls.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "adapters/files/tree.hpp"
#include "adapters/workspace/job_folders.hpp"
#include "adapters/workspace/uploads.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway::workspace {
namespace {

using Missing = TenantFolders::Missing;

class Runner {
 public:
  Runner(const TenantFolders& tenant_folders, Quotas& quotas, const FileCall& file_call)
      : tenant_folders_(tenant_folders),
        quotas_(quotas),
        file_call_(file_call),
        path_(file_call.path.data) {}

  std::string answer(std::string_view data) {
    if (const auto done = run(data); !done) return refusal_parcel(done.error());
    return wrap({to_json(answer_), data_});
  }

 private:
  Result<void> run(std::string_view data) {
    if (file_call_.pieces.size() + file_call_.chunks.size() > limits::file_call_items) {
      return fail(Reason::too_large,
                  fmt::format("a file call names at most {} things", limits::file_call_items));
    }
    if (!path_.empty() && !is_plain_path(path_)) return bad_path(path_);
    if (writes(file_call_.action)) return upload(data);
    if (file_call_.action == FileAction::measure) return measure();
    if (file_call_.action == FileAction::inputs) return list_inputs();
    const auto root = open_root();
    if (!root) {
      const bool new_home =
          root.error().reason == Reason::not_found && file_call_.job_folder.empty();
      if (!new_home) return fail(root.error());
      return file_call_.action == FileAction::list && path_.empty() ? Result<void>{}
                                                                    : no_such(path_);
    }
    if (file_call_.action == FileAction::read) return read(*root);
    return file_call_.action == FileAction::list ? list(*root) : remove(*root);
  }

  static std::unexpected<Error> bad_path(std::string_view path) {
    return fail(Reason::invalid, in_quotes(path) + " is not a path inside the folder",
                "use a relative path without '..'");
  }

  static std::unexpected<Error> no_such(std::string_view path) {
    return fail(Reason::not_found, fmt::format("there is no {} at the site", in_quotes(path)),
                "`spillway files ls` shows what there is; links are not followed");
  }

  [[nodiscard]] Result<Folder> open_home(Missing missing) const {
    auto home = tenant_folders_.home(missing);
    std::error_code apart;
    if (file_call_.delegate.empty() ||
        !std::filesystem::equivalent(tenant_folders_.settings.home_dir,
                                     tenant_folders_.settings.dir, apart))
      return home;
    return fail(Reason::forbidden, "at this site the home holds every job's folder",
                "use the tenant's own key");
  }

  [[nodiscard]] Result<Folder> open_root() const {
    if (file_call_.job_folder.empty()) return open_home(Missing::fail);
    if (!is_plain_name(file_call_.job_folder)) return bad_path(file_call_.job_folder);
    return open_for_job("jobs/" + jobs_folder());
  }

  [[nodiscard]] std::string jobs_folder() const {
    const auto scratch = tenant_folders_.scratch(Missing::fail);
    return scratch ? folder_used_by(*scratch, file_call_.job_folder) : file_call_.job_folder;
  }

  [[nodiscard]] Result<Folder> open_for_job(const std::string& path) const {
    const auto scratch = tenant_folders_.scratch(Missing::fail);
    auto folder = scratch ? scratch->enter_path(path) : fail(scratch.error());
    if (folder || folder.error().reason != Reason::not_found) return folder;
    return fail(Reason::not_found, "the job has no folder at the site",
                "it has not been prepared yet, or was removed after its retention");
  }

  [[nodiscard]] static Result<FileEntry> find(const Folder& root, std::string_view path) {
    auto entry = entry_at(root, path);
    return entry || entry.error().reason != Reason::not_found ? entry : no_such(path);
  }

  // What `path` names comes first, unless it is the root.
  Result<void> list(const Folder& root) {
    const std::string_view after = file_call_.after.data;
    if (!path_.empty()) {
      const auto own = find(root, path_);
      if (!own) return fail(own.error());
      if (after.empty()) answer_.entries.push_back(*own);
      if (own->kind != FileKind::folder || own->closed) return {};
    }
    const auto folder = root.enter_path(path_);
    if (!folder) return fail(folder.error());
    const std::string prefix = path_.empty() ? "" : path_ + "/";
    const Walk walk{after.substr(std::min(prefix.size(), after.size())), file_call_.recursive};
    std::size_t bytes = 0;
    return walk_tree(*folder, walk, [&](FileEntry entry, const Folder&) {
      answer_.more = answer_.entries.size() == limits::file_call_items ||
                     bytes >= limits::file_call_paths_bytes;
      if (answer_.more) return false;
      entry.path.data.insert(0, prefix);
      bytes += entry.path.data.size() + entry.target.data.size();
      answer_.entries.push_back(std::move(entry));
      return true;
    });
  }

  // Each entry's size and time say whether its file changed. One that is no longer a readable file
  // is `closed`, and a file that has shrunk is filled up with zeros.
  Result<void> read(const Folder& root) {
    for (const auto& [path, offset, size] : file_call_.pieces) {
      if (!is_plain_path(path.data)) return bad_path(path.data);
      if (offset < 0 || size < 0 || size > limits::chunk_bytes - std::ssize(data_)) {
        return fail(Reason::too_large,
                    fmt::format("a file call reads at most {} bytes", limits::chunk_bytes));
      }
      const std::size_t end = data_.size() + static_cast<std::size_t>(size);
      const auto file = root.open_file(path.data);
      if (!file && file.error().reason != Reason::not_found) return fail(file.error());
      struct stat status{};
      if (file) {
        const auto piece = read_at(*file, offset, static_cast<std::size_t>(size));
        if (!piece || fstat(file->get(), &status) != 0) return root.failure("read", path.data);
        data_ += *piece;
      }
      answer_.entries.push_back(file ? entry_from(status, "") : FileEntry{.closed = true});
      data_.resize(end);
    }
    return {};
  }

  Result<void> remove(const Folder& root) {
    if (path_.empty() && file_call_.job_folder.empty()) return bad_path(path_);
    if (path_.empty()) {
      const auto jobs = open_for_job("jobs");
      return jobs ? remove_tree(*jobs, jobs_folder()) : fail(jobs.error());
    }
    const auto entry = find(root, path_);
    if (!entry) return fail(entry.error());
    if (entry->kind == FileKind::folder && !file_call_.recursive) {
      return fail(Reason::conflict, in_quotes(path_) + " is a folder", "remove it with -r");
    }
    const auto [outer, name] = split_last(path_);
    const auto parent = root.enter_path(outer);
    return parent ? remove_tree(*parent, name) : fail(parent.error());
  }

  Result<void> list_inputs() {
    if (!is_plain_name(file_call_.job_folder)) return bad_path(file_call_.job_folder);
    const auto scratch = open_for_job("");
    auto page = scratch ? input_page_after(*scratch, file_call_.job_folder, file_call_.page)
                        : fail(scratch.error());
    if (!page) return fail(page.error());
    data_ = std::move(page->text);
    answer_.more = page->more;
    return {};
  }

  Result<void> measure() {
    for (const auto& [area, into] :
         {std::pair{Area::home, &answer_.home}, {Area::scratch, &answer_.scratch}}) {
      const auto found = quotas_.measure(area);
      if (!found) return fail(found.error());
      *into = *found;
    }
    return {};
  }

  Result<void> upload(std::string_view data) {
    const auto scratch = tenant_folders_.scratch(Missing::create);
    if (!scratch) return fail(scratch.error());
    if (file_call_.action == FileAction::store)
      return store_uploads(*scratch, quotas_, file_call_.chunks, data, file_call_.delegate);
    if (file_call_.action == FileAction::look_up) {
      auto missing = missing_uploads(*scratch, file_call_.chunks, file_call_.delegate);
      if (!missing) return fail(missing.error());
      answer_.missing = std::move(*missing);
      return {};
    }
    if (file_call_.action == FileAction::reserve) {
      auto room = file_call_.home_bytes > 0 ? quotas_.check_room(Area::home, file_call_.home_bytes)
                                            : Result<void>{};
      return room && file_call_.scratch_bytes > 0
                 ? quotas_.check_room(Area::scratch, file_call_.scratch_bytes)
                 : room;
    }
    const auto home = open_home(Missing::create);
    return home ? unpack(*scratch, file_call_.page, *home, Area::home, quotas_, file_call_.delegate)
                : fail(home.error());
  }

  const TenantFolders& tenant_folders_;
  Quotas& quotas_;
  const FileCall& file_call_;
  const std::string& path_;
  FileAnswer answer_;
  std::string data_;
};

}  // namespace

std::string run_file_call(const TenantFolders& tenant_folders, Quotas& quotas,
                          std::string_view parcel) {
  const auto [line, data] = unwrap(parcel);
  const auto file_call = from_json<FileCall>(line);
  if (!file_call) return refusal_parcel(file_call.error());
  return Runner{tenant_folders, quotas, *file_call}.answer(data);
}

}  // namespace spillway::workspace
