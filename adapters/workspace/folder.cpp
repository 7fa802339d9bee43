#include "adapters/workspace/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <memory>
#include <optional>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace spillway::workspace {
namespace {

constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
constexpr std::size_t names_max = 20 * limits::array_tasks;

std::unexpected<Error> failure_at(std::string_view doing, const std::string& path) {
  constexpr std::array tenants_doing{ENOENT, ENOTDIR, ELOOP, EACCES, EINVAL, ENAMETOOLONG};
  const int code = errno;
  const bool is_full = code == ENOSPC || code == EDQUOT;
  return fail(std::ranges::count(tenants_doing, code) > 0 ? Reason::not_found : Reason::unavailable,
              fmt::format("cannot {} {}: {}", doing, printable(path), errno_text()),
              is_full ? "free some space there, or raise the quota"
                      : "check that the workspace is mounted, and open to the tenant's user");
}

}  // namespace

bool is_plain_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && !name.contains('/') &&
         !name.contains('\0');
}

std::unexpected<Error> Folder::failure(std::string_view doing, std::string_view name) const {
  return failure_at(doing, fmt::format("{}/{}", path_, name));
}

Result<Folder> Folder::at(const std::string& path) {
  // Others need no right to list the workspace.
  Fd fd{open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  if (!fd) return failure_at("open", path);
  return Folder{std::move(fd), path};
}

Result<Folder> Folder::enter(const std::string& name) const {
  errno = EINVAL;
  Fd inner{is_plain_name(name) ? openat(fd(), name.c_str(), folder_flags | O_NOFOLLOW) : -1};
  if (!inner) return failure("open", name);
  return Folder{std::move(inner), path_ + "/" + name};
}

Result<Folder> Folder::make(const std::string& name) const {
  if (auto inner = enter(name)) return inner;
  if (is_plain_name(name) && mkdirat(fd(), name.c_str(), 0700) != 0 && errno != EEXIST) {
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
  if (names.size() > names_max) errno = EINVAL;
  return failure("list", "");
}

Result<std::string> Folder::read_link(const std::string& name) const {
  std::array<char, PATH_MAX> target{};
  const ssize_t size = readlinkat(fd(), name.c_str(), target.data(), target.size());
  if (size < 0) return failure("read", name);
  return std::string{target.data(), static_cast<std::size_t>(size)};
}

Result<std::string> Folder::read(std::string_view path, std::int64_t offset,
                                 std::size_t bytes_max) const {
  std::optional<Folder> inner;
  const Folder* folder = this;
  for (std::size_t slash = 0; (slash = path.find('/')) != std::string_view::npos;) {
    auto next = folder->enter(std::string{path.substr(0, slash)});
    if (!next) return fail(next.error());
    folder = &inner.emplace(std::move(*next));
    path.remove_prefix(slash + 1);
  }
  const std::string name{path};
  const Fd file{openat(folder->fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
  if (!file && errno != ENXIO) return folder->failure("open", name);  // That would be a socket.
  struct stat status{};
  if (file && fstat(file.get(), &status) != 0) return folder->failure("read", name);
  if (!S_ISREG(status.st_mode)) return fail(Reason::not_found, "that is no plain file");

  std::string data(bytes_max, '\0');
  const ssize_t size = pread(file.get(), data.data(), data.size(), offset);
  if (size < 0) return folder->failure("read", name);
  data.resize(static_cast<std::size_t>(size));
  return data;
}

}  // namespace spillway::workspace
