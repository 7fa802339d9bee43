#include "ledger/server/folder.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "adapters/files/files.hpp"
#include "ledger/books/books.hpp"

namespace spillway::ledger {
namespace {

namespace fs = std::filesystem;

constexpr std::array database_suffixes{"", "-wal", "-shm"};

void remove_database(const std::string& path) {
  for (const char* suffix : database_suffixes) fs::remove(path + suffix);
}

Result<void> copy_checked(sqlite::Database& backup, const std::string& path) {
  auto copy = sqlite::Database::open(path, schema());
  if (!copy) return fail(copy.error());
  return copy->restore(backup);
}

std::string move_aside(const std::string& folder) {
  std::string aside;
  for (int number = 1; aside.empty() || fs::exists(aside); ++number) {
    aside = fmt::format("{}/replaced-{}", folder, number);
  }
  for (const char* suffix : database_suffixes) {
    if (!fs::exists(database_in(folder) + suffix)) continue;
    fs::create_directory(aside);
    fs::rename(database_in(folder) + suffix, database_in(aside) + suffix);
  }
  return fs::exists(aside) ? aside : "";
}

// So that root can restore for the user whom the ledger runs as.
bool give_to_owner_of(const Fd& folder, const std::string& path) {
  struct stat status{};
  return geteuid() != 0 || (fstat(folder.get(), &status) == 0 &&
                            lchown(path.c_str(), status.st_uid, status.st_gid) == 0);
}

}  // namespace

std::string database_in(const std::string& folder) { return folder + "/ledger.db"; }

Result<void> back_up(const std::string& folder, const std::string& file) {
  auto database = sqlite::Database::open_to_read(database_in(folder), schema());
  if (!database) return fail(database.error());
  return database->back_up(file);
}

Result<std::string> restore(const std::string& folder, const std::string& file) {
  auto backup = sqlite::Database::open_to_read(file, schema());
  if (!backup) return fail(backup.error());
  const auto lock = lock_folder(folder);
  if (!lock) return fail(lock.error());
  // The present database is not touched until a sound copy lies beside it.
  const std::string staged = folder + "/restoring.db";
  try {
    remove_database(staged);
    auto copied = copy_checked(*backup, staged);
    // Closing the copy folds its write-ahead log into it, unless the disk is full.
    if (copied && (fs::exists(staged + "-wal") || !give_to_owner_of(*lock, staged))) {
      copied = fail(Reason::unavailable, fmt::format("cannot finish writing {}", staged),
                    "check the disk's free space");
    }
    if (!copied) {
      remove_database(staged);
      return fail(copied.error());
    }
    const std::string aside = move_aside(folder);
    fs::rename(staged, database_in(folder));
    if (fsync(lock->get()) != 0) {
      return fail(Reason::unavailable, fmt::format("cannot sync {}: {}", folder, errno_text()));
    }
    return aside;
  } catch (const fs::filesystem_error& problem) {
    return fail(Reason::unavailable, problem.what(), "check the folder, then restore again");
  }
}

}  // namespace spillway::ledger
