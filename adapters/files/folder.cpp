#include "adapters/files/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>
#include <memory>
#include <optional>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
constexpr std::size_t names_max = 20 * limits::array_tasks;

std::unexpected<Error> failure_at(std::string_view doing, const std::string& path,
                                  const std::string& shown) {
  const int code = errno;
  const bool is_of_content = is_one_of(code, ENOENT, ENOTDIR, ELOOP, EACCES, EINVAL, ENAMETOOLONG);
  const bool is_full = is_one_of(code, ENOSPC, EDQUOT);
  const auto cause_at = [doing, text = errno_text()](const std::string& where) {
    return fmt::format("cannot {} {}: {}", doing, printable(where), text);
  };
  if (is_of_content && shown != path)
    return fail(Reason::not_found, cause_at(shown), "check the path and its permissions");
  return fail(is_of_content ? Reason::not_found : Reason::unavailable, cause_at(path),
              is_full ? "free some space there, or raise the quota"
                      : "check the path, who may use it, and that its file system is mounted");
}

}  // namespace

bool is_plain_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && !name.contains('/') &&
         !name.contains('\0');
}

std::unexpected<Error> Folder::failure(std::string_view doing, std::string_view name) const {
  return failure_at(doing, fmt::format("{}/{}", path_, name), fmt::format("{}/{}", shown_, name));
}

Folder Folder::shown_as(std::string name) && {
  return {std::move(fd_), std::move(path_), std::move(name)};
}

Result<Folder> Folder::at(const std::string& path) {
#ifdef O_SEARCH
  constexpr int search_only = O_SEARCH;
#else
  constexpr int search_only = O_PATH;  // Linux's name for it.
#endif
  // Others need no right to list the workspace.
  Fd fd{open(path.c_str(), search_only | O_DIRECTORY | O_CLOEXEC)};
  if (!fd) return failure_at("open", path, path);
  return Folder{std::move(fd), path, path};
}

Result<Folder> Folder::enter(const std::string& name) const {
  errno = EINVAL;
  Fd inner{is_plain_name(name) ? openat(fd(), name.c_str(), folder_flags | O_NOFOLLOW) : -1};
  if (!inner) return failure("open", name);
  return Folder{std::move(inner), path_ + "/" + name, shown_ + "/" + name};
}

Result<Folder> Folder::make(const std::string& name, mode_t mode) const {
  if (auto inner = enter(name)) return inner;
  if (is_plain_name(name) && mkdirat(fd(), name.c_str(), mode) != 0 && errno != EEXIST) {
    return failure("create", name);
  }
  return enter(name);
}

Result<std::vector<std::string>> Folder::names() const {
  // Opening it anew makes an NFS client ask the server whether the folder has changed.
  const int opened = openat(fd(), ".", folder_flags);
  if (opened < 0) return failure("list", "");
  const std::unique_ptr<DIR, int (*)(DIR*)> listing{fdopendir(opened), closedir};
  std::vector<std::string> names;
  while (listing && names.size() <= names_max) {
    errno = 0;
    const dirent* entry = readdir(listing.get());  // NOLINT(concurrency-mt-unsafe): it is ours.
    if (entry == nullptr && errno == 0) return names;
    if (entry == nullptr) break;
    names.emplace_back(entry->d_name);
  }
  if (names.size() > names_max) {
    return fail(Reason::too_large,
                fmt::format("{} has over {} entries", printable(shown_), names_max),
                "spread them over several folders");
  }
  return failure("list", "");
}

Result<std::string> Folder::read_link(const std::string& name) const {
  std::array<char, PATH_MAX> target{};
  const ssize_t size = readlinkat(fd(), name.c_str(), target.data(), target.size());
  if (size < 0) return failure("read", name);
  return std::string{target.data(), static_cast<std::size_t>(size)};
}

Result<Folder> Folder::enter_path(std::string_view path) const {
  return descend(path,
                 [](const Folder& outer, const std::string& name) { return outer.enter(name); });
}

Result<Folder> Folder::make_path(std::string_view path) const {
  return descend(
      path, [](const Folder& outer, const std::string& name) { return outer.make(name, 0777); });
}

Result<Folder> Folder::descend(std::string_view path, Step step) const {
  Fd copy{fcntl(fd(), F_DUPFD_CLOEXEC, 0)};
  if (!copy) return failure("open", "");
  Result<Folder> folder = Folder{std::move(copy), path_, shown_};
  for (const std::string_view name : split_at(path, '/')) {
    if (folder && !name.empty() && name != ".") folder = step(*folder, std::string{name});
  }
  return folder;
}

Result<Fd> Folder::open_file(std::string_view path) const {
  const auto [parent, name] = split_last(path);
  const auto folder = enter_path(parent);
  if (!folder) return fail(folder.error());
  Fd file{openat(folder->fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  if (!file && errno != ENXIO) return folder->failure("open", name);  // That would be a socket.
  struct stat status{};
  if (file && fstat(file.get(), &status) != 0) return folder->failure("read", name);
  if (!S_ISREG(status.st_mode))
    return fail(Reason::not_found, in_quotes(path) + " is no plain file");
  return file;
}

Result<std::string> Folder::read(std::string_view path, std::int64_t offset,
                                 std::size_t bytes_max) const {
  const auto file = open_file(path);
  if (!file) return fail(file.error());
  struct stat status{};
  if (fstat(file->get(), &status) != 0) return failure("read", path);
  const auto left = static_cast<std::size_t>(std::max<std::int64_t>(status.st_size - offset, 0));
  auto data = read_at(*file, offset, std::min(left, bytes_max));
  if (!data) return failure("read", path);
  return std::move(*data);
}

std::pair<std::string_view, std::string> split_last(std::string_view path) {
  const std::size_t name_at = path.rfind('/') + 1;
  return {path.substr(0, name_at == 0 ? 0 : name_at - 1), std::string{path.substr(name_at)}};
}

std::optional<std::string> read_at(const Fd& file, std::int64_t offset, std::size_t bytes) {
  std::string data(bytes, '\0');
  std::size_t done = 0;
  for (ssize_t count = 1; count > 0 && done < bytes; done += static_cast<std::size_t>(count)) {
    count = pread(file.get(), &data[done], bytes - done, offset + static_cast<off_t>(done));
    if (count < 0) return std::nullopt;
  }
  data.resize(done);
  return data;
}

}  // namespace spillway
