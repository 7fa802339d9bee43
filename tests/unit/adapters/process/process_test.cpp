#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "adapters/process/pool.hpp"
#include "tests/unit/children.hpp"

namespace spillway::test {
namespace {

constexpr Call<std::string, std::string> act_call{"act"};

Result<std::string> act(const std::string& what) {
  if (what == "hang") pause();
  if (what == "fail") return fail(Reason::conflict, "as asked");
  if (what == "flood") return std::string(limits::mib, 'x');
  if (what == "babble") ok(send_frame(channel_fd, "{}", Deadline::max()));
  if (what == "die") {
    write_fully(STDERR_FILENO, "last words\n");
    _exit(1);
  }
  if (what == "environment") return std::string{environ != nullptr && *environ ? *environ : ""};
  if (what == "ids") {
    return fmt::format("{} {} dumpable={}", ok(shell("id -u")), ok(shell("id -G")),
                       prctl(PR_GET_DUMPABLE));
  }
  return std::to_string(getpid());
}

std::vector<Role> roles() {
  return {{"actor", [](const Order& order) {
             const auto user = find_tenant_user(order.subject);
             const auto became = user ? become(*user) : fail(user.error());
             if (!became) {
               refuse_service(became.error());
               return;
             }
             Service service;
             service.on(act_call, act);
             while (service.answer_next()) {
             }
           }}};
}

PoolPlan plan() {
  return {.role = "actor",
          .subject = tenant_user(),
          .deadline = patience,
          .answer_bytes = limits::kib,
          .explain = [](const std::string& what, const std::string& output) {
            return Error{Reason::unavailable, what, output};
          }};
}

struct Stage {
  explicit Stage(PoolPlan chosen = plan()) { pool.emplace(loop, *launcher, std::move(chosen)); }

  Pending<std::string> start(const std::string& what) {
    const Pending<std::string> pending{loop};
    pool->call(act_call, what, pending.reply());
    return pending;
  }
  Result<std::string> ask(const std::string& what) { return start(what).get(); }
  pid_t pid() { return std::stoi(ok(ask("pid"))); }

  std::unique_ptr<Launcher> launcher = ok(Launcher::start(roles()));
  Loop loop;
  std::optional<Pool> pool;
};

bool is_gone(pid_t pid) {
  return eventually([&] { return !process_exists(pid); });
}

// The status of a forked copy of this test that runs `body`, which returns whether it passed.
template <class Body>
int status_of_fork(Body body) {
  const pid_t pid = fork();
  if (pid == 0) _exit(body() ? 0 : 1);
  int status = 0;
  waitpid(pid, &status, 0);
  return status;
}

TEST_CASE("A child starts with the first call, and answers the later ones too") {
  Stage stage;
  CHECK(launched().empty());
  const pid_t pid = stage.pid();
  CHECK(stage.pid() == pid);
  CHECK(launched() == std::vector{pid});
}

TEST_CASE("A child has its user's ids and groups, no environment, and cannot be dumped") {
  Stage stage;
  const std::string groups = ok(shell(geteuid() == 0 ? "id -G " + tenant_user() : "id -G"));
  CHECK(ok(stage.ask("ids")) ==
        fmt::format("{} {} dumpable=0", ok(find_user(tenant_user())).uid, groups));
  CHECK(ok(stage.ask("environment")).empty());
}

TEST_CASE("No child starts as root, as an unknown user or in an unknown role") {
  PoolPlan chosen = plan();
  chosen.subject = "root";
  CHECK(has(why(Stage{chosen}.ask("pid")), "root's uid or gid"));
  chosen.subject = "no-such-user";
  CHECK(has(why(Stage{chosen}.ask("pid")), "was not found"));
  chosen.role = "shell";
  CHECK(has(why(Stage{chosen}.ask("pid")), "no such role"));
}

TEST_CASE("A child that misbehaves is reported, reaped and replaced") {
  const auto [what, message] = GENERATE(table<std::string, std::string>({
      {"die", "ended; last words"},
      {"hang", "gave no answer in time"},
      {"flood", "over the limit of 1024"},
      {"babble", "gave a bad answer"},
      {"fail", "as asked"},
  }));
  PoolPlan chosen = plan();
  chosen.deadline = Seconds{2};
  Stage stage{chosen};
  const pid_t first = stage.pid();
  CHECK(has(why(stage.ask(what)), message));
  CHECK(is_gone(first));
  CHECK(stage.pid() != first);
}

TEST_CASE("A child that was killed while idle costs no call") {
  Stage stage;
  const pid_t first = stage.pid();
  kill(first, SIGKILL);
  REQUIRE(is_gone(first));
  CHECK(stage.pid() != first);
}

TEST_CASE("Calls behind a hung one fail too, and do not each wait in turn") {
  PoolPlan chosen = plan();
  chosen.deadline = Millis{300};
  Stage stage{chosen};
  for (int call = 0; call < 5; ++call) stage.start("hang");
  CHECK(has(why(stage.ask("hang")), "held up by earlier calls"));
}

TEST_CASE("A wide pool answers while one call hangs, and its end drops that call") {
  PoolPlan chosen = plan();
  chosen.width = 2;
  chosen.deadline = std::chrono::hours{1};
  Stage stage{chosen};
  const auto hung = stage.start("hang");
  CHECK(stage.pid() > 0);
  stage.pool.reset();
  stage.loop.run_ready(Millis{0});
  CHECK_FALSE(hung.answered());
  CHECK(eventually([] { return launched().empty(); }));
}

TEST_CASE("An idle child retires, unless the pool keeps one") {
  PoolPlan chosen = plan();
  chosen.idle_after = Millis{20};
  chosen.keep_one = GENERATE(false, true);
  Stage stage{chosen};
  const pid_t first = stage.pid();
  std::this_thread::sleep_for(Millis{200});
  if (!chosen.keep_one) CHECK(is_gone(first));
  CHECK((stage.pid() == first) == chosen.keep_one);
}

TEST_CASE("A busy child is replaced after so many calls") {
  PoolPlan chosen = plan();
  chosen.calls_per_child = 2;
  Stage stage{chosen};
  const std::array pids{stage.pid(), stage.pid(), stage.pid(), stage.pid(), stage.pid()};
  CHECK(pids[0] == pids[1]);
  CHECK(pids[1] != pids[2]);
  CHECK(pids[2] == pids[3]);
  CHECK(pids[3] != pids[4]);
  CHECK(eventually([&] { return is_gone(pids[0]); }));
}

TEST_CASE("The launcher and its children outlive a SIGINT") {
  Stage stage;
  const pid_t child = stage.pid();
  kill(children_of(getpid()).at(0), SIGINT);
  kill(child, SIGINT);
  CHECK(stage.pid() == child);
  CHECK(stage.launcher->alive());
}

TEST_CASE("The launcher's death shows, and takes even a stopped child with it") {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Stage stage;
  const pid_t child = stage.pid();
  kill(child, SIGSTOP);
  kill(children_of(getpid()).at(0), SIGKILL);
  CHECK(eventually([&] { return !stage.launcher->alive(); }));
  CHECK(eventually([&] { return waitpid(child, nullptr, WNOHANG) == child; }));
  CHECK(has(why(stage.ask("pid")), "cannot reach the launcher"));
}

TEST_CASE("After kill -9 of the daemon no process is left, and none ever held its lock") {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const OpenFolder folder;
  const int status = status_of_fork([&] {
    auto lock = lock_folder(folder / "state");
    Stage stage;
    const pid_t child = stage.pid();
    lock = Fd{};
    if (!lock_folder(folder / "state")) return false;
    put(folder / "pids", fmt::format("{} {}", children_of(getpid()).at(0), child));
    kill(child, SIGSTOP);
    return raise(SIGKILL) == 0;
  });
  REQUIRE(WIFSIGNALED(status));
  const std::string pids = contents(folder / "pids");
  const pid_t launcher = std::stoi(pids);
  CHECK(eventually([&] { return waitpid(launcher, nullptr, WNOHANG) == launcher; }));
  CHECK(eventually([&, child = std::stoi(pids.substr(pids.find(' ')))] {
    waitpid(child, nullptr, WNOHANG);
    return !process_exists(child);
  }));
}

TEST_CASE("Root drops its privilege for good, and keeps only a state folder") {
  const OpenFolder folder;
  const UnixUser user = ok(find_user(tenant_user()));
  const bool was_root = geteuid() == 0;
  CHECK(status_of_fork([&] {
          return drop_privilege(user.name, folder / "lib/state") && geteuid() == user.uid &&
                 setuid(0) != 0 && lock_folder(folder / "lib/state") &&
                 !become(ok(find_user("nobody"))) == (user.name != "nobody");
        }) == 0);
  CHECK(ok(shell("stat -c '%U %a' " + folder / "lib/state")) == user.name + " 700");

  // A folder that holds other things is not given away.
  CHECK(status_of_fork([&] {
          return drop_privilege(user.name, folder / "lib").has_value() != was_root;
        }) == 0);
  CHECK(ok(shell("stat -c %u " + folder / "lib")) == std::to_string(geteuid()));
}

}  // namespace
}  // namespace spillway::test
