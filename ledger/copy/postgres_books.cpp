#include "ledger/copy/postgres_books.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>

#include "adapters/files/files.hpp"
#include "ledger/books/books.hpp"
#include "ledger/postgres_store/postgres_store.hpp"
#include "ledger/postgres_store/schema.hpp"
#include "ledger/sqlite_store/sqlite_store.hpp"

namespace spillway::ledger {
namespace {

namespace fs = std::filesystem;

constexpr Seconds patience = std::chrono::minutes{10};

std::string moved_database_in(const std::string& folder) { return database_in(folder) + ".moved"; }

bool is_there(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// Runs `work` in one transaction, with the lock that a serving ledger would have.
template <class Work>
auto in_postgres(const std::string& url, const Work& work)
    -> std::invoke_result_t<Work, postgres::Connection&, Store&> {
  const auto connection = postgres::Connection::open(url, patience);
  if (!connection) return fail(connection.error());
  PostgresStore store{**connection};
  return store.write([&]() -> std::invoke_result_t<Work, postgres::Connection&, Store&> {
    if (try_to_lock(**connection)) return work(**connection, store);
    return fail(Reason::conflict, "a ledger is serving from that database",
                "stop all of the ledgers that use it");
  });
}

Result<CopyProof> prove(sqlite::Database& file, postgres::Connection& connection, Store& copy) {
  SqliteStore original{file};
  auto tables = compare(file, connection);
  const auto before = trial_balance_in(original);
  const auto after = trial_balance_in(copy);
  if (!tables) return fail(tables.error());
  if (!before || !after) return fail(before ? after.error() : before.error());
  if (before->balanced && to_json(*before) == to_json(*after))
    return CopyProof{std::move(*tables), *after};
  return fail(Reason::conflict, "the books do not balance", "compare them with the last backup");
}

Result<CopyProof> copy_folder(const std::string& folder, const std::string& url) {
  auto file = sqlite::Database::open(database_in(folder), schema());
  if (!file) return fail(file.error());
  const auto copy = [&](postgres::Connection& connection, Store& store) -> Result<CopyProof> {
    if (auto made = postgres::migrate(connection); !made) return fail(made.error());
    // An earlier try may have committed.
    const bool is_blank = !store.integer("SELECT 1 FROM ledger");
    if (is_blank) copy_to_postgres(*file, connection);
    auto proof = prove(*file, connection, store);
    if (proof || is_blank) return proof;
    return fail(Reason::conflict, "that database already has other books",
                "move into a new database, before any ledger is started on it");
  };
  return file->read([&] { return in_postgres(url, copy); });
}

}  // namespace

Result<void> check_folder(const std::string& folder, bool has_database_url) {
  const bool has_books = is_there(database_in(folder));
  if (has_database_url && has_books) {
    return fail(Reason::conflict, folder + " has a market's books, and --database names others",
                "move them with --move-to, or leave out --data");
  }
  if (has_database_url || has_books || !is_there(moved_database_in(folder))) return {};
  return fail(Reason::conflict, fmt::format("the market in {} has moved to PostgreSQL", folder),
              "name that with --database");
}

Result<CopyProof> move_to_postgres(const std::string& folder, const std::string& url,
                                   Timestamp now) {
  if (auto here = check_folder(folder, false); !here) return fail(here.error());
  if (!is_there(database_in(folder)))
    return fail(Reason::not_found, folder + " has no books", "give the ledger's own --data");
  const auto lock = lock_folder(folder);
  if (!lock) return fail(lock.error());
  auto proof = copy_folder(folder, url);
  if (!proof) return proof;
  const Fd parent{open(folder.c_str(), O_RDONLY | O_CLOEXEC)};
  if (rename(database_in(folder).c_str(), moved_database_in(folder).c_str()) != 0 ||
      fsync(parent.get()) != 0) {
    return fail(Reason::unavailable,
                fmt::format("cannot rename {}: {}", database_in(folder), errno_text()),
                "mend that, and run this again");
  }
  std::ignore = in_postgres(url, [&](postgres::Connection&, Store& store) -> Result<void> {
    note_act(store, {.at = now, .act = "move", .detail = "from SQLite to PostgreSQL"});
    return {};
  });
  return proof;
}

Result<void> back_up_postgres(const std::string& url, const std::string& file) {
  const auto connection = postgres::Connection::open(url, patience);
  if (!connection) return fail(connection.error());
  // Half of a backup must not pass for one.
  const std::string part = fmt::format("{}.{}.part", file, random_hex(4));
  const auto write_part = [&]() -> Result<void> {
    auto copy = sqlite::Database::open(part, schema());
    if (!copy) return fail(copy.error());
    const auto filled = copy->write([&]() -> Result<void> {
      (*connection)->queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
      const auto version = postgres::version_of(**connection);
      if (!version) return fail(version.error());
      if (*version == 0)
        return fail(Reason::not_found, "that database has no books", "check the URL");
      copy_to_sqlite(**connection, *copy);
      return {};
    });
    return filled ? copy->back_up(file) : filled;
  };
  auto done = PostgresStore{**connection}.read(write_part);
  unlink(part.c_str());
  return done;
}

Result<std::string> restore_postgres(const std::string& url, const std::string& file,
                                     Timestamp now) {
  auto backup = sqlite::Database::open_to_read(file, schema());
  if (!backup) return fail(backup.error());
  SqliteStore in_backup{*backup};
  const auto restore = [&](postgres::Connection& connection, Store& store) -> Result<std::string> {
    const auto version = postgres::version_of(connection);
    if (!version) return fail(version.error());
    const auto highest = *version > 0 ? highest_lost_id(in_backup, store) : std::nullopt;
    std::string aside =
        *version > 0 ? fmt::format("spillway_replaced_{}_{}", to_unix(now), random_hex(2)) : "";
    if (!aside.empty()) connection.run_script("ALTER SCHEMA spillway RENAME TO " + aside);
    if (auto made = postgres::migrate(connection); !made) return fail(made.error());
    copy_to_postgres(*backup, connection);
    if (auto proof = prove(*backup, connection, store); !proof) return fail(proof.error());
    if (auto skipped = skip_lost_ids(store, highest, now); !skipped) return fail(skipped.error());
    return aside;
  };
  return backup->read([&] { return in_postgres(url, restore); });
}

}  // namespace spillway::ledger
