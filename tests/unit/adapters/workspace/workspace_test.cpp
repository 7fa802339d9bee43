#include <sys/fsuid.h>
#include <sys/resource.h>

#include "tests/unit/adapters/workspace/bench.hpp"

namespace spillway::test {
namespace {

namespace fs = std::filesystem;

std::string owner_and_mode(const std::string& path) {
  return ok(shell(fmt::format("stat -c '%U %a' '{}'", path)));
}

TEST_CASE("Preparing makes a private folder of the tenant's and a clean environment") {
  Bench bench;
  bench.spec.output = "logs/a/%j.out";
  bench.spec.error = "./errors//err";
  const Launch launch = ok(bench.prepare());
  CHECK(launch.work_dir == bench.work);
  CHECK(owner_and_mode(bench.root).ends_with(" 755"));
  CHECK(owner_and_mode(bench.root + "/acme") == bench.user.name + " 700");
  CHECK(owner_and_mode(bench.control + "/script") == bench.user.name + " 700");
  CHECK(ok(shell(fmt::format("cd '{}'; find . | sort", bench.work))) ==
        ".\n./errors\n./logs\n./logs/a");
  std::string names;
  for (const auto& [name, value] : launch.environment) names += name + " ";
  CHECK(names ==
        "HOME LOGNAME PATH SHELL SLURM_SUBMIT_DIR SPILLWAY_COMMANDS SPILLWAY_CONTROL "
        "SPILLWAY_GUARDS SPILLWAY_HOME SPILLWAY_JOB_DIR "
        "SPILLWAY_JOB_ID SPILLWAY_PING SPILLWAY_UID SPILLWAY_WALLTIME SPILLWAY_WARNING "
        "SPILLWAY_WORK_DIR SPILLWAY_YIELD USER ");
}

TEST_CASE("Where root is squashed, the tenant's child creates the tenant's folder") {
  Bench bench;
  chmod(bench.root.c_str(), 01777);
  const Role role = workspace_role({bench.root, {{"acme", {bench.user.name}}}});
  const auto squashed = [&, nobody = ok(find_user("nobody")).uid](const Order& order) {
    setfsuid(nobody);
    role.run(order);
  };
  bench.launcher = ok(Launcher::start({{role.name, squashed}}));
  bench.workspace = make_workspace(bench.loop, *bench.launcher);
  CHECK(bench.run(ok(bench.prepare())) == 0);
  CHECK(owner_and_mode(bench.root + "/acme") == bench.user.name + " 700");
}

TEST_CASE("Without its mark, nothing is made or believed in the workspace") {
  Bench bench;
  CHECK(bench.run(ok(bench.prepare())) == 0);
  fs::rename(bench.root, bench.root + " elsewhere");
  fs::create_directory(bench.root);
  CHECK(has(why(bench.prepare()), workspace_mark));
  CHECK(has(why(bench.inspect()), workspace_mark));
  const auto space =
      ok(await<Space>(bench.loop, *bench.workspace, &Workspace::weigh, bench.job, false));
  CHECK(has(to_string(space.absence.value()), workspace_mark));
  CHECK(fs::is_empty(bench.root));
}

TEST_CASE("No workspace is made below a mount point that lacks its file system") {
  const OpenFolder folder;
  put(folder / "fstab", fmt::format("server:/export {} nfs4 hard 0 0\n", folder / "shared"));
  fs::create_directory(folder / "shared");
  CHECK(has(why(make_marked(folder / "shared/spillway", folder / "fstab")), "not mounted"));
  CHECK(fs::is_empty(folder / "shared"));
  ok(make_marked(folder / "shared-too/spillway", folder / "fstab"));
  ok(check_mark(folder / "shared-too/spillway"));
}

TEST_CASE("A task's claims are read without listing its folder") {
  Bench bench;
  const Launch launch = ok(bench.prepare());
  CHECK(bench.run(launch) == 0);
  CHECK(bench.run(launch, {.restart = 7}) == 0);
  const std::array<timespec, 2> long_ago{{{}, {.tv_nsec = UTIME_OMIT}}};
  REQUIRE(utimensat(AT_FDCWD, bench.control.c_str(), long_ago.data(), 0) == 0);
  const Claims claims = ok(bench.inspect({0, 1}));
  REQUIRE(claims.claims.size() == 1);
  CHECK(claims.claims.front().restart == 7);
  CHECK(ok(shell(fmt::format("stat -c %X '{}'", bench.control))) == "0");
}

TEST_CASE("Preparing again keeps the script's file, the claims and the output") {
  Bench bench;
  CHECK(bench.run(ok(bench.prepare())) == 0);
  const std::string identify = fmt::format("stat -c '%i %y' '{}/script'", bench.control);
  const std::string before = ok(shell(identify));
  chmod((bench.root + "/acme").c_str(), 0755);
  ok(bench.prepare("spillway.b"));
  CHECK(ok(shell(identify)) == before);
  CHECK(ok(bench.inspect()).claims.at(0).token == "spillway.a");
  CHECK(bench.output() == "ran\n");
  CHECK(owner_and_mode(bench.root + "/acme").ends_with(" 700"));
  CHECK(ok(shell(fmt::format("ls '{}'", bench.control))) ==
        "exit.0.0\nlogs.0\nowner\nrun.0.0\nscript");
}

TEST_CASE("A script of the largest size is written whole") {
  Bench bench;
  bench.spec.script.data.resize(limits::script_bytes, '#');
  ok(bench.prepare());
  CHECK(fs::file_size(bench.control + "/script") == limits::script_bytes);
}

TEST_CASE("Preparing fails while nothing can be written, even when the script is there") {
  // The limit on a file's size stands in for a full disk, which takes root to make.
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  Bench bench;
  std::signal(SIGXFSZ, handler);
  ok(bench.prepare());
  const pid_t launcher = children_of(getpid()).at(0);
  const rlimit no_room{.rlim_cur = 4, .rlim_max = RLIM_INFINITY};
  REQUIRE(prlimit(launcher, RLIMIT_FSIZE, &no_room, nullptr) == 0);
  bench.workspace = make_workspace(bench.loop, *bench.launcher);
  CHECK(has(why(bench.prepare("spillway.b")), "cannot write " + bench.control + "/script"));
  CHECK(ok(shell(fmt::format("ls '{}'", bench.control))) == "owner\nscript");
  CHECK(fs::read_symlink(bench.control + "/owner") == "1 spillway.a");
}

TEST_CASE("Only a configured tenant's own, unprivileged user and plain names are served") {
  Bench bench;
  SECTION("an unknown tenant") { bench.job.tenant = "stranger"; }
  SECTION("root") { bench.job = {"boss", "root", "job-1"}; }
  SECTION("another user") { bench.job.user = "root"; }
  SECTION("a path for a name") { bench.job.name = "../job-1"; }
  const auto refused = bench.prepare();
  REQUIRE_FALSE(refused);
  CHECK(refused.error().reason == Reason::forbidden);
  CHECK_FALSE(fs::exists(bench.root + "/" + bench.job.tenant + "/jobs"));
}

TEST_CASE("No link that the tenant planted is followed") {
  Bench bench;
  ok(bench.prepare());
  const std::string elsewhere = bench.folder / "elsewhere";
  fs::create_directory(elsewhere);
  chmod(elsewhere.c_str(), 0777);
  const auto plant = [&](const std::string& path) {
    fs::remove_all(path);
    fs::create_directory_symlink(elsewhere, path);
  };
  SECTION("for a folder of ours") {
    plant(bench.root + GENERATE("/acme", "/acme/jobs", "/acme/control", "/acme/control/job-1"));
    CHECK_FALSE(bench.prepare());
    const auto found = bench.inspect({0}, {0});
    CHECK((!found || !found->intact || found->claims.at(0).fenced));
  }
  SECTION("for the output's folder") {
    plant(bench.work + "/logs");
    bench.spec.output = "logs/deep/out";
    ok(bench.prepare());
  }
  CHECK(fs::is_empty(elsewhere));
}

TEST_CASE("A missing tenant folder is an outage, and looking does not create it") {
  Bench bench;
  ok(bench.prepare());
  fs::rename(bench.root, bench.folder / "unmounted");
  if (GENERATE(false, true)) fs::create_directory(bench.root);
  for (int attempt = 0; attempt < 2; ++attempt) {
    const auto found = bench.inspect({0}, {0});
    CHECK(has(why(found), "mounted"));
    CHECK(found.error().reason == Reason::unavailable);
  }
  CHECK_FALSE(fs::exists(bench.root + "/acme"));
}

TEST_CASE("A task that nobody claimed has no claim until it is fenced") {
  Bench bench;
  const Launch launch = ok(bench.prepare());
  CHECK(ok(bench.inspect({0, 1})).claims.empty());
  const Claims found = ok(bench.inspect({1, 0}, {0}));
  CHECK(found.intact);
  REQUIRE(found.claims.size() == 1);
  CHECK(found.claims[0].fenced);
  CHECK(bench.run(launch) == exited(exit_claim_lost));
}

TEST_CASE("Claims that were tampered with are not intact") {
  Bench bench;
  const Launch launch = ok(bench.prepare());
  REQUIRE(bench.run(launch) == 0);
  REQUIRE(bench.run(launch, {.restart = 1}) == 0);
  REQUIRE(ok(bench.inspect()).intact);
  const std::string command =
      GENERATE("rm owner", "rm run.0.0", "rm run.0.1", "rm -r \"$PWD\"", "rm -r ../../control",
               "rm run.0.1; touch run.0.1", "ln -sfn '1 x -1 y' run.0.1",
               "ln -sfn '2 0 0' exit.0.1", "ln -sfn '1 999 0' exit.0.1");
  INFO(command);
  ok(shell(fmt::format("cd '{}' && {}", bench.control, command)));
  CHECK_FALSE(ok(bench.inspect()).intact);
}

TEST_CASE("Logs are read in pieces from where the run really wrote") {
  Bench bench;
  bench.spec.output = "logs/%x.out";
  bench.spec.script.data = "#!/bin/sh\nhead -c 524288 /dev/zero; printf '\\377end'; echo oops >&2";
  const Launch launch = ok(bench.prepare());
  CHECK(bench.log().data.data.empty());
  REQUIRE(bench.run(launch, {.out = "logs/a b.out", .err = "err"}) == 0);
  const LogPiece first = bench.log();
  CHECK(first.data.data.size() == limits::log_chunk_bytes);
  CHECK(first.size == limits::log_chunk_bytes + 4);
  const LogPiece last = bench.log(Stream::out, limits::log_chunk_bytes);
  CHECK(last.data.data == "\377end");
  CHECK(last.size == first.size);
  CHECK(bench.log(Stream::err).data.data == "oops\n");
}

TEST_CASE("Where both streams go to one file, err reads as empty") {
  Bench bench;
  REQUIRE(bench.run_script("echo oops >&2") == 0);
  CHECK(bench.log().data.data == "oops\n");
  CHECK(bench.log(Stream::err).data.data.empty());
}

TEST_CASE("Logs are found when the node knows the workspace by another path") {
  Bench bench;
  REQUIRE(bench.run(ok(bench.prepare())) == 0);
  put(bench.control + "/logs.0", "1\n/gpfs/acme/control/job-1\n/gpfs/acme/jobs/job-1/out\n/x\n");
  CHECK(bench.log().data.data == "ran\n");
}

TEST_CASE("Only a plain file inside the tenant's folder is read as a log") {
  Bench bench;
  put(bench.folder / "outside", "secret");
  const std::string script = GENERATE(
      "rm out", "rm out; mkfifo out", "rm out; mkdir out", "ln -sf ../../../../outside out",
      R"(sed -i "3s|/out$|/../../../../outside|" ../../control/job-1/logs.0)",
      R"(sed -i "3s|work space.*|outside|" ../../control/job-1/logs.0)",
      R"(ln -s ../../../.. up; sed -i "3s|/out$|/up/outside|" ../../control/job-1/logs.0)");
  INFO(script);
  REQUIRE(bench.run_script("echo text; " + script) == 0);
  CHECK(bench.log().data.data.empty());
}

TEST_CASE("One tenant's hung child delays no other, and is replaced at the deadline") {
  Bench bench{Seconds{3}};
  ok(bench.prepare());
  kill(launched().at(0), SIGSTOP);
  const Pending<Claims> hung{bench.loop};
  bench.workspace->inspect({bench.job, {0}}, hung.reply());
  const JobFolder own = std::exchange(bench.job, {"beta", bench.other_user, "job-1"});
  ok(bench.prepare());
  CHECK_FALSE(hung.answered());
  CHECK(has(why(hung.get()), "the file child of tenant acme gave no answer in time"));
  bench.job = own;
  CHECK(ok(bench.inspect()).intact);
}

}  // namespace
}  // namespace spillway::test
