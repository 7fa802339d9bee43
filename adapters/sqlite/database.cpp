#include "adapters/sqlite/database.hpp"

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include <filesystem>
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

// SQLite takes $2 for a name, and numbers names in the order in which they appear. To it ?2 is what
// $2 is to other databases.
std::string with_numbered_parameters(std::string sql) {
  bool is_quoted = false;
  for (std::size_t at = 0; at + 1 < sql.size(); ++at) {
    if (sql[at] == '\'') is_quoted = !is_quoted;
    if (!is_quoted && sql[at] == '$' && sql[at + 1] >= '1' && sql[at + 1] <= '9') sql[at] = '?';
  }
  return sql;
}

// One step reads one snapshot, and in WAL mode holds up no writer.
void copy_pages(SQLite::Database& from, SQLite::Database& to) {
  if (SQLite::Backup(to, from).executeStep() != SQLITE_DONE)
    throw SQLite::Exception("the database is busy", SQLITE_BUSY);
}

}  // namespace

Rows::~Rows() {
  if (!statement_) return;
  statement_->tryReset();
  statement_->clearBindings();  // They are copies, and a request can have megabytes.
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
  Parts(const std::string& path, int flags, const Schema& its_schema = {})
      : name(path),
        schema(its_schema),
        connection(path, flags | SQLITE_OPEN_NOMUTEX, busy_timeout_ms) {}

  [[nodiscard]] std::int64_t newest() const { return std::ssize(schema.migrations); }

  std::string name;  // For messages. A nameless copy has its original's.
  Schema schema;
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
    Database database{
        std::make_unique<Parts>(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, schema)};
    // In WAL mode only FULL syncs at each commit.
    database.parts_->connection.exec(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
        "PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 16777216;"
        "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8192; PRAGMA secure_delete = ON");
    if (auto kept = database.keep_copy(); !kept) return fail(kept.error());
    if (auto done = database.migrate(); !done) return fail(done.error());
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

Result<Database> Database::open_to_copy(const std::string& path, const Schema& schema) {
  try {
    Database database{std::make_unique<Parts>(path, SQLITE_OPEN_READONLY, schema)};
    if (const auto found = database.version(false); !found) return fail(found.error());
    return database;
  } catch (const SQLite::Exception& exception) {
    return fail(Reason::not_found, fmt::format("{}: {}", path, exception.what()),
                "check the path and who may read it");
  }
}

Result<Database> Database::open_to_read(const std::string& path, const Schema& schema) {
  auto file = open_to_copy(path, schema);
  if (!file || file->version(false) == file->parts_->newest()) return file;
  try {
    Database copy{std::make_unique<Parts>("", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, schema)};
    copy.parts_->name = "the temporary copy of " + path;
    copy_pages(file->parts_->connection, copy.parts_->connection);
    copy.parts_->connection.exec("PRAGMA foreign_keys = ON");
    if (auto done = copy.migrate(); !done) return fail(done.error());
    copy.parts_->connection.exec("PRAGMA query_only = ON");
    return copy;
  } catch (const SQLite::Exception& exception) {
    return failure("the temporary copy of " + path, exception);
  }
}

// 0 for a blank file.
Result<std::int64_t> Database::version(bool may_be_blank) {
  return read([&]() -> Result<std::int64_t> {
    if (may_be_blank && integer("SELECT count(*) FROM sqlite_schema") == 0) return 0;
    const std::int64_t found = integer("PRAGMA user_version").value_or(0);
    if (found < 1 || integer("PRAGMA application_id") != parts_->schema.application_id) {
      return fail(Reason::invalid,
                  fmt::format("{} is not a Spillway {}", parts_->name, parts_->schema.what),
                  "check the path");
    }
    if (found <= parts_->newest()) return found;
    return fail(Reason::invalid,
                fmt::format("{} has format version {}, but this program knows only up to {}",
                            parts_->name, found, parts_->newest()),
                "use the newer Spillway that wrote it");
  });
}

// It replaces the copy of an earlier try, since the older program may have run on after that.
Result<void> Database::keep_copy() {
  const auto found = version(true);
  if (!found) return fail(found.error());
  if (*found == 0 || *found == parts_->newest()) return {};
  const std::string path = fmt::format("{}.before-v{}", parts_->name, parts_->newest());
  const std::string part = path + ".part";
  for (const char* suffix : {"-journal", "-wal", "-shm", ""}) unlink((part + suffix).c_str());
  auto done = back_up(part);
  const Fd folder{
      ::open(std::filesystem::absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC)};
  if (done && (rename(part.c_str(), path.c_str()) != 0 || fsync(folder.get()) != 0)) {
    done = fail(Reason::unavailable, fmt::format("{}: {}", path, errno_text()),
                "check the folder and its permissions");
  }
  if (!done) done.error().cause.insert(0, "cannot copy the database before its upgrade: ");
  return done;
}

Result<void> Database::migrate() {
  const Schema& schema = parts_->schema;
  return write([&]() -> Result<void> {
    const auto found = version(true);
    if (!found) return fail(found.error());
    if (*found == parts_->newest()) return {};
    for (const char* script : schema.migrations.subspan(static_cast<std::size_t>(*found))) {
      parts_->connection.exec(script);
    }
    parts_->connection.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                        schema.application_id, parts_->newest()));
    return {};
  });
}

Result<void> Database::transact(bool writing, const std::function<bool()>& work) {
  SQLite::Database& connection = parts_->connection;
  const bool nested = parts_->depth > 0;
  const auto in_transaction = [&] { return sqlite3_get_autocommit(connection.getHandle()) == 0; };
  // On a full disk SQLite may undo the outer transaction by itself. Going on would commit the rest
  // of it piece by piece.
  if (nested && !in_transaction()) {
    return fail(Reason::unavailable, fmt::format("{}: a write failed", parts_->name),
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
    return failure(parts_->name, exception);
  } catch (...) {
    undo();
    --parts_->depth;
    throw;
  }
}

SQLite::Statement& Database::prepared(const char* sql) {
  auto& statements = parts_->statements;
  if (const auto found = statements.find(sql); found != statements.end()) return found->second;
  return statements.try_emplace(sql, parts_->connection, with_numbered_parameters(sql))
      .first->second;
}

std::int64_t Database::changes() { return parts_->connection.getChanges(); }

Result<void> Database::empty_log() try {
  const bool is_busy =
      parts_->connection.execAndGet("PRAGMA wal_checkpoint(TRUNCATE)").getInt() != 0;
  if (!is_busy) return {};
  return fail(Reason::unavailable, "another program is reading the database",
              "try again when it is done");
} catch (const SQLite::Exception& exception) {
  return failure(parts_->connection.getFilename(), exception);
}

Result<void> Database::back_up(const std::string& path) {
  if (auto made = write_new_file(path, "", 0600); !made) return made;
  try {
    SQLite::Database copy(path, SQLITE_OPEN_READWRITE);
    copy_pages(parts_->connection, copy);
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
    copy_pages(source, parts_->connection);
    return migrate();
  } catch (const SQLite::Exception& exception) {
    return failure(source.getFilename(), exception);
  }
}

}  // namespace spillway::sqlite
