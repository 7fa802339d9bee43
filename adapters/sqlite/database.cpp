#include "adapters/sqlite/database.hpp"

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include <unordered_map>

#include "adapters/files/files.hpp"

namespace spillway::sqlite {
namespace {

constexpr int busy_timeout_ms = 5000;

// Counting allocations takes one lock for all threads, and nothing reads the counts.
[[gnu::constructor]] void configure_sqlite() { sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); }

std::unexpected<Error> failure(const std::string& path, const SQLite::Exception& exception) {
  const int code = exception.getErrorCode();
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
  return fail(damaged ? Reason::internal : Reason::unavailable,
              fmt::format("{}: {}", path, exception.what()),
              damaged ? "check that it is the right file, or restore it from a backup"
                      : "check the disk's free space and the file's permissions");
}

}  // namespace

Rows::~Rows() {
  if (statement_) statement_->tryReset();
}

bool Rows::next() { return statement_->executeStep(); }
bool Rows::is_null(int column) const { return statement_->isColumnNull(column); }
std::int64_t Rows::integer(int column) const { return statement_->getColumn(column).getInt64(); }
std::string Rows::text(int column) const { return statement_->getColumn(column).getString(); }

void Rows::bind(int index, std::int64_t value) { statement_->bind(index, value); }
void Rows::bind(int index, std::string_view value) { statement_->bind(index, std::string{value}); }
void Rows::bind(int index, std::nullopt_t) { statement_->bind(index); }
void Rows::bind(int index, Blob value) {
  // SQLite takes a null pointer for NULL, not for an empty blob.
  statement_->bind(index, value.data.empty() ? "" : static_cast<const void*>(value.data.data()),
                   static_cast<int>(value.data.size()));
}

struct Database::Parts {
  Parts(const std::string& path, int flags)
      : connection(path, flags | SQLITE_OPEN_NOMUTEX, busy_timeout_ms) {}

  SQLite::Database connection;
  std::unordered_map<const char*, SQLite::Statement> statements;
  int depth = 0;
};

Database::Database(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Database::Database(Database&&) noexcept = default;
Database& Database::operator=(Database&&) noexcept = default;
Database::~Database() = default;

Result<Database> Database::open(const std::string& path, const Schema& schema) {
  try {
    Database database{std::make_unique<Parts>(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE)};
    // In WAL mode only FULL syncs at each commit.
    database.parts_->connection.exec(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
        "PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 16777216;"
        "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8192");
    if (auto done = database.migrate(schema, true); !done) return fail(done.error());
    return database;
  } catch (const SQLite::Exception& exception) {
    return failure(path, exception);
  }
}

Database Database::scratch(const char* tables) {
  Database database{std::make_unique<Parts>("", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE)};
  database.parts_->connection.exec(fmt::format("PRAGMA journal_mode = OFF; {}; BEGIN", tables));
  return database;
}

Result<Database> Database::open_to_read(const std::string& path, const Schema& schema) {
  try {
    Database database{std::make_unique<Parts>(path, SQLITE_OPEN_READONLY)};
    if (auto done = database.migrate(schema, false); !done) return fail(done.error());
    return database;
  } catch (const SQLite::Exception& exception) {
    return fail(Reason::not_found, fmt::format("{}: {}", path, exception.what()),
                "check the path and who may read it");
  }
}

Result<void> Database::migrate(const Schema& schema, bool may_write) {
  SQLite::Database& connection = parts_->connection;
  const auto newest = std::ssize(schema.migrations);
  const auto work = [&]() -> Result<void> {
    const std::int64_t version = integer("PRAGMA user_version").value_or(0);
    const bool blank = may_write && integer("SELECT count(*) FROM sqlite_schema") == 0;
    if (!blank && integer("PRAGMA application_id") != schema.application_id) {
      return fail(Reason::invalid,
                  fmt::format("{} is not a Spillway {}", connection.getFilename(), schema.what),
                  "check the path");
    }
    if (version > newest) {
      return fail(Reason::invalid,
                  fmt::format("{} has format version {}, but this program knows only up to {}",
                              connection.getFilename(), version, newest),
                  "use the newer Spillway that wrote it");
    }
    if (!may_write || version == newest) return {};
    for (const char* script : schema.migrations.subspan(static_cast<std::size_t>(version))) {
      connection.exec(script);
    }
    connection.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                schema.application_id, newest));
    return {};
  };
  return may_write ? write(work) : read(work);
}

Result<void> Database::transact(bool writing, const std::function<bool()>& work) {
  SQLite::Database& connection = parts_->connection;
  const bool nested = parts_->depth > 0;
  const auto in_transaction = [&] { return sqlite3_get_autocommit(connection.getHandle()) == 0; };
  // On a full disk SQLite may undo the outer transaction by itself. Going on would commit the rest
  // of it piece by piece.
  if (nested && !in_transaction()) {
    return fail(Reason::unavailable, fmt::format("{}: a write failed", connection.getFilename()),
                "check the disk's free space");
  }
  const auto undo = [&] {
    if (in_transaction())
      connection.tryExec(nested ? "ROLLBACK TO part; RELEASE part" : "ROLLBACK");
  };
  ++parts_->depth;
  try {
    if (nested) {
      run("SAVEPOINT part");
    } else {
      run(writing ? "BEGIN IMMEDIATE" : "BEGIN");
    }
    work() ? static_cast<void>(run(nested ? "RELEASE part" : "COMMIT")) : undo();
    --parts_->depth;
    return {};
  } catch (const SQLite::Exception& exception) {
    undo();
    --parts_->depth;
    return failure(connection.getFilename(), exception);
  } catch (...) {
    undo();
    --parts_->depth;
    throw;
  }
}

SQLite::Statement& Database::prepared(const char* sql) {
  return parts_->statements.try_emplace(sql, parts_->connection, sql).first->second;
}

std::int64_t Database::changes() { return parts_->connection.getChanges(); }

Result<void> Database::back_up(const std::string& path) {
  if (auto made = write_new_file(path, "", 0600); !made) return made;
  try {
    SQLite::Database copy(path, SQLITE_OPEN_READWRITE);
    // One step reads one snapshot, and in WAL mode holds up no writer.
    if (SQLite::Backup(copy, parts_->connection).executeStep() != SQLITE_DONE) {
      throw SQLite::Exception("the database is busy", SQLITE_BUSY);
    }
    copy.exec("PRAGMA journal_mode = DELETE");
    return {};
  } catch (const SQLite::Exception& exception) {
    unlink(path.c_str());
    return failure(path, exception);
  }
}

Result<void> Database::restore(Database& backup) {
  SQLite::Database& source = backup.parts_->connection;
  try {
    if (const std::string verdict = source.execAndGet("PRAGMA integrity_check(1)").getString();
        verdict != "ok") {
      return fail(Reason::invalid, fmt::format("{} is damaged: {}", source.getFilename(), verdict),
                  "use another backup");
    }
    parts_->statements.clear();
    if (SQLite::Backup(parts_->connection, source).executeStep() != SQLITE_DONE) {
      throw SQLite::Exception("the database is busy", SQLITE_BUSY);
    }
    return {};
  } catch (const SQLite::Exception& exception) {
    return failure(source.getFilename(), exception);
  }
}

}  // namespace spillway::sqlite
