#include "adapters/files/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "adapters/files/environment.hpp"
#include "core/base/input_limits.hpp"

namespace spillway {
namespace {

template <class Key>
Result<Key> read_key(const std::string& path) {
  const auto text = read_file(path, limits::key_file_bytes);
  if (!text) return fail(text.error());
  auto key = Key::from_pem(*text);
  if (!key) key.error().cause = fmt::format("{}: {}", path, key.error().cause);
  return key;
}

std::unexpected<Error> unreadable(const std::string& name) {
  return fail(errno == ENOENT ? Reason::not_found : Reason::invalid,
              fmt::format("cannot read {}: {}", name, errno_text()),
              "check the path and who may read it");
}

}  // namespace

std::string errno_text() { return std::generic_category().message(errno); }

Result<std::string> read_file(const std::string& path, std::size_t bytes_max) {
  const Fd file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file) return unreadable(path);
  return read_to_end(file.get(), path, bytes_max);
}

Result<std::string> read_to_end(int fd, const std::string& name, std::size_t bytes_max) {
  std::string content;
  std::array<char, 64 * limits::kib> buffer{};
  while (content.size() <= bytes_max) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (count < 0) return unreadable(name);
    if (count == 0) return content;
    content.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return fail(Reason::too_large,
              fmt::format("{} is larger than the limit of {} KiB", name, bytes_max / limits::kib),
              "check that it is the right file");
}

bool write_fully(int fd, std::string_view content) {
  while (!content.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, content.data(), content.size()));
    if (count < 0) return false;
    content.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

Result<void> write_new_file(const std::string& path, std::string_view content, mode_t mode) {
  const Fd file{open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
  if (!file && errno == EEXIST) {
    return fail(Reason::conflict, fmt::format("{} already exists", path),
                "choose another name, or move that file away");
  }
  if (file && write_fully(file.get(), content) && fsync(file.get()) == 0) return {};
  auto error = fail(Reason::unavailable, fmt::format("cannot write {}: {}", path, errno_text()),
                    "check the folder, its permissions and its free space");
  if (file) unlink(path.c_str());
  return error;
}

std::string credential_or(const std::string& path) {
  namespace fs = std::filesystem;
  const std::string folder = environment_variable("CREDENTIALS_DIRECTORY");
  if (folder.empty() || fs::path{path}.parent_path() != "/etc/spillway") return path;
  const fs::path credential = folder / fs::path{path}.filename();
  return access(credential.c_str(), F_OK) == 0 ? credential.string() : path;
}

Result<SecretKey> read_secret_key(const std::string& path) { return read_key<SecretKey>(path); }
Result<PublicKey> read_public_key(const std::string& path) { return read_key<PublicKey>(path); }

Result<Fd> lock_folder(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code problem;
  if (fs::create_directories(path, problem)) fs::permissions(path, fs::perms::owner_all, problem);
  Fd folder{open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!folder) {
    return fail(Reason::unavailable,
                fmt::format("cannot use the folder {}: {}", path,
                            problem ? problem.message() : errno_text()),
                "create it for this user, or choose another");
  }
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    return fail(Reason::conflict, fmt::format("another process is using {}", path),
                "stop it first, or choose another folder");
  }
  return folder;
}

}  // namespace spillway
