#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "adapters/files/files.hpp"
#include "adapters/sqlite/backup.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

namespace fs = std::filesystem;
using sqlite::Database;

// The later steps write more than the file holds, so a limit on file size can end them too.
constexpr std::array migrations{
    "CREATE TABLE t (a INTEGER, ballast BLOB)",
    "ALTER TABLE t ADD b INTEGER; UPDATE t SET b = 2 * a, ballast = zeroblob(3000)",
    "CREATE TABLE u AS SELECT * FROM t; UPDATE t SET b = b + 1"};
constexpr sqlite::Schema oldest{"list", 42, std::span{migrations}.first(1)};
constexpr sqlite::Schema newest{"list", 42, migrations};

class OldFile {
 public:
  OldFile() {
    fs::create_directory(folder);
    Database database = ok(Database::open(path, oldest));
    database.run(
        "WITH n (a) AS (VALUES (1) UNION ALL SELECT a + 1 FROM n WHERE a < 100)"
        " INSERT INTO t SELECT a, zeroblob(1000) FROM n");
  }
  OldFile(const OldFile&) = delete;
  ~OldFile() { fs::remove_all(folder); }

  static bool is_old(const std::string& file, std::int64_t sum = 5050) {
    auto database = Database::open_to_read(file, oldest);
    return database && database->integer("SELECT sum(a) FROM t") == sum &&
           database->integer("SELECT count(*) FROM pragma_table_info('t')") == 2 &&
           first_column(database->query("PRAGMA integrity_check")).at(0) == "ok";
  }

  static bool is_new(Result<Database> database) {
    return ok(std::move(database)).integer("SELECT sum(b) FROM t") == 10200;
  }

  [[nodiscard]] std::set<std::string> names() const {
    std::set<std::string> found;
    for (const auto& entry : fs::directory_iterator{folder}) found.insert(entry.path().filename());
    return found;
  }

  // Upgrades it in a child, and gives its wait status. `on_limit` runs at the write that would take
  // any file past `bytes`.
  [[nodiscard]] int upgrade_within(rlim_t bytes, void (*on_limit)(int)) const {
    const pid_t child = fork();
    if (child == 0) {
      std::signal(SIGXFSZ, on_limit);
      const rlimit limit{bytes, bytes};
      setrlimit(RLIMIT_FSIZE, &limit);
      _exit(Database::open(path, newest) ? 0 : 1);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
  }

  std::string folder = fs::temp_directory_path() / ("spillway-" + random_hex(8));
  std::string path = folder + "/list.db";
  std::string copy = path + ".before-v3";
};

TEST_CASE_METHOD(OldFile, "An upgrade leaves a private backup that the older program restores") {
  CHECK(names() == std::set<std::string>{"list.db"});
  CHECK(is_new(Database::open(path, newest)));
  CHECK(is_new(Database::open(path, newest)));
  CHECK(names() == std::set<std::string>{"list.db", "list.db.before-v3"});
  CHECK(fs::status(copy).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  ok(sqlite::restore(path, oldest, copy));
  CHECK(is_old(path));

  ok(Database::open(path, oldest)).run("INSERT INTO t (a) VALUES (1)");
  ok(Database::open(path, newest));
  CHECK(is_old(copy, 5051));
}

TEST_CASE_METHOD(OldFile, "A kill or a full disk anywhere in an upgrade loses nothing") {
  const bool kills = GENERATE(true, false);
  const auto on_limit = kills ? +[](int) { raise(SIGKILL); } : SIG_IGN;
  std::set<bool> had_copy;
  for (rlim_t bytes = 40'000; upgrade_within(bytes, on_limit) != 0; bytes += 40'000) {
    CAPTURE(kills, bytes);
    REQUIRE(bytes < 4'000'000);
    const int again = upgrade_within(bytes, on_limit);
    if (again == 0) break;  // The first try was killed after its commit.
    REQUIRE((kills ? WIFSIGNALED(again) && WTERMSIG(again) == SIGKILL : WEXITSTATUS(again) == 1));
    had_copy.insert(fs::exists(copy));
    CHECK((!fs::exists(copy) || is_old(copy)));
    CHECK(is_new(Database::open_to_read(path, newest)));
    CHECK((fs::exists(copy) || is_old(path)));
  }
  CHECK(had_copy == std::set{false, true});
  CHECK(is_new(Database::open(path, newest)));
  CHECK(is_old(copy));
  CHECK(names() == std::set<std::string>{"list.db", "list.db.before-v3"});
}

TEST_CASE_METHOD(OldFile, "A step that fails undoes those before it") {
  static constexpr std::array broken{migrations[0], migrations[1], "UPDATE nothing SET a = 1"};
  CHECK_FALSE(Database::open(path, {"list", 42, broken}));
  CHECK(is_old(path));
}

TEST_CASE_METHOD(OldFile, "An older file is read as today's beside its writer, and stays old") {
  Database writer = ok(Database::open(path, oldest));
  writer.run("DELETE FROM t WHERE a = 100");
  Database reader = ok(Database::open_to_read(path, newest));
  CHECK(reader.integer("SELECT max(b) FROM t") == 199);
  CHECK_FALSE(reader.write([&] { return Result<std::int64_t>{reader.run("DELETE FROM t")}; }));
  CHECK(is_old(path, 4950));
  CHECK_FALSE(fs::exists(copy));
}

TEST_CASE_METHOD(OldFile, "A backup keeps its version, and a restore upgrades it") {
  const std::string backup = folder + "/backup";
  ok(sqlite::back_up(path, newest, backup));
  CHECK(is_old(backup));
  ok(sqlite::restore(path, newest, backup));
  CHECK(names() == std::set<std::string>{"list.db", "backup", "replaced-1"});
  CHECK(has(why(Database::open_to_read(path, oldest)), "format version 3"));
  CHECK(is_new(Database::open(path, newest)));
  CHECK(is_old(backup));
}

}  // namespace
}  // namespace spillway::test
