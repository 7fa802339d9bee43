#include <filesystem>

#include "adapters/files/files.hpp"
#include "adapters/sqlite/backup.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

constexpr std::array list_migrations{"CREATE TABLE t (a INTEGER)", "ALTER TABLE t ADD b DEFAULT 7"};
constexpr sqlite::Schema first{"list", 42, std::span{list_migrations}.first(1)};
constexpr sqlite::Schema second{"list", 42, list_migrations};

struct Folder {
  Folder() { std::filesystem::create_directory(path); }
  ~Folder() { std::filesystem::remove_all(path); }
  std::string path = std::filesystem::temp_directory_path() / ("spillway-" + random_hex(8));
};

Result<void> insert(sqlite::Database& database, std::int64_t value, bool keep = true) {
  return database.write([&]() -> Result<void> {
    database.run("INSERT INTO t (a) VALUES (?)", value);
    return keep ? Result<void>{} : fail(Reason::invalid, "undone");
  });
}

}  // namespace

SCENARIO("A database keeps its content through upgrades, failures and restores") {
  const Folder folder;
  const std::string path = folder.path + "/list.db";
  std::optional database = ok(sqlite::Database::open(path, first));
  ok(insert(*database, 1));

  THEN("a newer program upgrades it, after which the older one refuses it") {
    CHECK(ok(sqlite::Database::open(path, second)).integer("SELECT a + b FROM t") == 8);
    CHECK(has(why(sqlite::Database::open(path, first)), "format version 2"));
  }
  THEN("a parameter is bound by its number, wherever it stands") {
    CHECK(database->integer("SELECT $2 - $1 + length('$1') + instr('$1', '$')", 1, 10) == 12);
  }
  THEN("it is not taken for another kind") {
    CHECK(has(why(sqlite::Database::open(path, {"journal", 43, list_migrations})),
              "not a Spillway journal"));
  }
  THEN("a failed part of a shared commit is undone alone") {
    ok(database->write([&] {
      CHECK_FALSE(insert(*database, 10, false).has_value());
      return insert(*database, 100);
    }));
    CHECK(database->integer("SELECT sum(a) FROM t") == 101);
  }
  THEN("a full database fails the whole write, and works again once there is room") {
    database->run("PRAGMA max_page_count = 4");
    const auto full = database->write([&] {
      ok(insert(*database, 10));
      database->run("INSERT INTO t VALUES (zeroblob(100000))");
      return Result<void>{};
    });
    CHECK(full.error().reason == Reason::unavailable);
    ok(insert(*database, 100));
    CHECK(database->integer("SELECT sum(a) FROM t") == 101);
  }
  THEN("a backup taken while it is open replaces it once it is closed, even if it is damaged") {
    const std::string backup = folder.path + "/backup.db";
    ok(sqlite::back_up(path, first, backup));
    CHECK(sqlite::back_up(path, first, backup).error().reason == Reason::conflict);
    {
      const Fd lock = ok(lock_folder(folder.path));
      CHECK(sqlite::restore(path, first, backup).error().reason == Reason::conflict);
    }
    database.reset();
    std::filesystem::resize_file(path, 10);
    CHECK(std::filesystem::exists(ok(sqlite::restore(path, first, backup)) + "/list.db"));
    CHECK(ok(sqlite::Database::open(path, first)).integer("SELECT sum(a) FROM t") == 1);
  }
}

}  // namespace spillway::test
