#include "adapters/sqlite/backup.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "adapters/files/files.hpp"

namespace spillway::sqlite {
namespace {

namespace fs = std::filesystem;

constexpr std::array database_suffixes{"", "-wal", "-shm"};

void remove_database(const std::string& path) {
  for (const char* suffix : database_suffixes) fs::remove(path + suffix);
}

Result<void> copy_checked(Database& backup, const std::string& path, const Schema& schema) {
  auto copy = Database::open(path, schema);
  if (!copy) return fail(copy.error());
  return copy->restore(backup);
}

std::string move_aside(const fs::path& path) {
  std::string aside;
  for (int number = 1; aside.empty() || fs::exists(aside); ++number) {
    aside = fmt::format("{}/replaced-{}", path.parent_path().string(), number);
  }
  for (const char* suffix : database_suffixes) {
    if (!fs::exists(path.string() + suffix)) continue;
    fs::create_directory(aside);
    fs::rename(path.string() + suffix, (aside / path.filename()).string() + suffix);
  }
  return fs::exists(aside) ? aside : "";
}

// So that root can restore for the user whom the program runs as.
bool give_to_owner_of(const Fd& folder, const std::string& path) {
  struct stat status{};
  return geteuid() != 0 || (fstat(folder.get(), &status) == 0 &&
                            lchown(path.c_str(), status.st_uid, status.st_gid) == 0);
}

}  // namespace

Result<void> back_up(const std::string& path, const Schema& schema, const std::string& file) {
  auto database = Database::open_to_copy(path, schema);
  if (!database) return fail(database.error());
  return database->back_up(file);
}

Result<std::string> restore(const std::string& path, const Schema& schema, const std::string& file,
                            const std::function<Result<void>(const std::string&)>& adjust) {
  const std::string folder = fs::path{path}.parent_path();
  auto backup = Database::open_to_copy(file, schema);
  if (!backup) return fail(backup.error());
  const auto lock = lock_folder(folder);
  if (!lock) return fail(lock.error());
  // The present database is not touched until a sound copy lies beside it.
  const std::string staged = folder + "/restoring.db";
  try {
    remove_database(staged);
    auto copied = copy_checked(*backup, staged, schema);
    if (copied && adjust) copied = adjust(staged);
    // Closing the copy folds its write-ahead log into it, unless the disk is full.
    if (copied && (fs::exists(staged + "-wal") || !give_to_owner_of(*lock, staged))) {
      copied = fail(Reason::unavailable, fmt::format("cannot finish writing {}", staged),
                    "check the disk's free space");
    }
    if (!copied) {
      remove_database(staged);
      return fail(copied.error());
    }
    std::string aside = move_aside(path);
    fs::rename(staged, path);
    if (fsync(lock->get()) != 0) {
      return fail(Reason::unavailable, fmt::format("cannot sync {}: {}", folder, errno_text()));
    }
    return aside;
  } catch (const fs::filesystem_error& problem) {
    return fail(Reason::unavailable, problem.what(), "check the folder, then restore again");
  }
}

}  // namespace spillway::sqlite
