#include <algorithm>

#include "tests/unit/adapters/workspace/bench.hpp"

namespace spillway::test {
namespace {

namespace fs = std::filesystem;

// Runs the test once under each of the shells that are /bin/sh somewhere.
#define UNDER_EACH_SHELL(bench)                    \
  Bench bench;                                     \
  (bench).sh = GENERATE("/bin/dash", "/bin/bash"); \
  INFO((bench).sh)

TEST_CASE("The winner runs the script and leaves its claim and note") {
  UNDER_EACH_SHELL(bench);
  CHECK(bench.run_script("echo out; echo err >&2; exit 3") == exited(3));
  CHECK(bench.output() == "out\nerr\n");
  const Claims found = ok(bench.inspect());
  CHECK(found.intact);
  REQUIRE(found.claims.size() == 1);
  CHECK(found.claims[0].token == "spillway.a");
  CHECK(found.claims[0].slurm_job_id == SlurmJobId{41});
  CHECK(found.claims[0].note == ExitNote{.status = 3});
  CHECK(std::chrono::abs(found.claims[0].alive_at - found.claims[0].made_at) < Seconds{60});
}

TEST_CASE("Of many copies with the same id and token, one runs each task and the rest are silent") {
  UNDER_EACH_SHELL(bench);
  const Launch launch = ok(bench.prepare());
  std::vector<pid_t> copies;
  copies.reserve(60);
  for (int copy = 0; copy < 60; ++copy) copies.push_back(bench.start(launch, {.task = copy / 20}));
  std::map<int, int> statuses;
  for (const pid_t copy : copies) ++statuses[status_of(copy)];
  CHECK(statuses == std::map<int, int>{{0, 3}, {exited(exit_claim_lost), 57}});
  CHECK(bench.output() == "ran\nran\nran\n");
}

TEST_CASE("A run and a fence that race agree on who won") {
  Bench bench;
  const Launch launch = ok(bench.prepare());
  for (TaskIndex task = 1; task <= 12; ++task) {
    const pid_t pid = bench.start(launch, {.task = task});
    std::this_thread::sleep_for(Millis{task});
    const bool fenced = ok(bench.inspect({task}, {task})).claims.at(0).fenced;
    CHECK(status_of(pid) == exited(fenced ? exit_claim_lost : 0));
  }
}

TEST_CASE("A new owner shuts out the old attempt, and gets only the tasks that are left") {
  UNDER_EACH_SHELL(bench);
  const Launch first = ok(bench.prepare("spillway.a"));
  CHECK(bench.run(first, {.task = 1}) == 0);
  const Launch second = ok(bench.prepare("spillway.b"));
  CHECK(bench.run(first, {.task = 2}) == exited(exit_claim_lost));
  CHECK(bench.run(first, {.task = 2, .restart = 1}) == exited(exit_claim_lost));
  CHECK(bench.run(second, {.task = 1}) == exited(exit_claim_lost));
  CHECK(bench.run(second, {.task = 1, .restart = 1}) == exited(exit_claim_lost));
  CHECK(bench.run(second, {.task = 2}) == 0);
  CHECK(bench.output() == "ran\nran\n");

  SECTION("but the old attempt may go on with its own task after a requeue, once") {
    CHECK(bench.run(first, {.task = 1, .restart = 1}) == 0);
    CHECK(bench.run(first, {.task = 1, .restart = 1}) == exited(exit_claim_lost));
    const Claim claim = ok(bench.inspect({1})).claims.at(0);
    CHECK(claim.token == "spillway.a");
    CHECK(claim.restart == 1);
  }
}

TEST_CASE("A run that was requeued before it ever started takes the task, unless it is fenced") {
  UNDER_EACH_SHELL(bench);
  const Launch launch = ok(bench.prepare());
  CHECK(bench.run(launch, {.task = 1, .restart = 2}) == 0);
  const Claims found = ok(bench.inspect({1, 2}, {1, 2}));
  CHECK(found.intact);
  CHECK_FALSE(found.claims.at(0).fenced);
  CHECK(found.claims.at(1).fenced);
  CHECK(bench.run(launch, {.task = 2, .restart = 2}) == exited(exit_claim_lost));
}

TEST_CASE("A run that cannot read the owner or write its claim does not start") {
  UNDER_EACH_SHELL(bench);
  const Launch launch = ok(bench.prepare());
  SECTION("no owner") { fs::remove(bench.control + "/owner"); }
  SECTION("no folder") { fs::remove_all(bench.control); }
  SECTION("no right to write") { chmod(bench.control.c_str(), 0500); }
  CHECK(bench.run(launch) == exited(exit_claim_unwritable));
  CHECK(bench.output().empty());
  chmod(bench.control.c_str(), 0700);
}

TEST_CASE("A run that Slurm starts as another user does not start") {
  UNDER_EACH_SHELL(bench);
  Launch launch = ok(bench.prepare());
  launch.environment["SPILLWAY_UID"] = std::to_string(bench.user.uid + 1);
  CHECK(bench.run(launch) == exited(exit_claim_unwritable));
  CHECK(ok(bench.inspect()).claims.empty());
}

TEST_CASE("A job that must not be requeued starts once, even where Slurm cannot be told so") {
  UNDER_EACH_SHELL(bench);
  Launch launch = ok(bench.prepare());
  put(bench.folder / "scontrol", GENERATE("#!/bin/sh\nexit 1\n", "#!/bin/sh\n"));
  chmod((bench.folder / "scontrol").c_str(), 0755);
  launch.environment["PATH"].insert(0, (bench.folder / "") + ":");
  launch.environment["SPILLWAY_NO_REQUEUE"] = "1";
  CHECK(bench.run(launch, {.restart = 1}) == 0);
  CHECK(bench.run(launch, {.restart = 2}) == exited(exit_claim_lost));
}

TEST_CASE("The wrapper answers a ping, of which the script hears nothing") {
  UNDER_EACH_SHELL(bench);
  if (GENERATE(false, true)) bench.spec.signal = Signal{.number = SIGWINCH};
  bench.spec.script.data =
      "#!/bin/bash\ntrap 'echo got' WINCH URG; echo ready\n"
      "until [ -e done ]; do sleep 0.05; done; exit 3\n";
  const pid_t wrapper = bench.start(ok(bench.prepare()));
  REQUIRE(eventually([&] { return bench.output() == "ready\n"; }));
  const auto alive_at = [&] { return ok(bench.inspect()).claims.at(0).alive_at; };
  const Timestamp before = alive_at();
  CHECK(eventually([&] {
    kill(wrapper, static_cast<int>(ping_signal(bench.spec)));
    std::this_thread::sleep_for(Millis{400});
    return alive_at() > before;
  }));
  put(bench.work + "/done", "");
  CHECK(status_of(wrapper) == exited(3));
  CHECK(bench.output() == "ready\n");
}

TEST_CASE("The script runs even where its logs cannot be recorded") {
  UNDER_EACH_SHELL(bench);
  const Launch launch = ok(bench.prepare());
  fs::create_directory(bench.control + "/logs.0");
  CHECK(bench.run(launch) == 0);
  CHECK(bench.output() == "ran\n");
}

TEST_CASE("A script may remove its whole working folder") {
  UNDER_EACH_SHELL(bench);
  CHECK(bench.run_script(R"(rm -rf "$PWD")") == 0);
  CHECK(ok(bench.inspect()).claims.at(0).note == ExitNote{});
}

TEST_CASE("Any interpreter works, and arguments stay data") {
  UNDER_EACH_SHELL(bench);
  bench.spec.script.data =
      "#! /usr/bin/awk  -f \nBEGIN { for (i = 1; i < ARGC; i++) print ARGV[i] }";
  bench.spec.arguments = {"two words", "", "$(id) `id` *", "A=b", "'\"\\\n"};
  CHECK(bench.run(ok(bench.prepare())) == 0);
  CHECK(bench.output() == "two words\n\n$(id) `id` *\nA=b\n'\"\\\n\n");
}

TEST_CASE("A missing interpreter is named in the output") {
  Bench bench;
  bench.spec.script.data = "#!/no/such/python\n";
  CHECK(bench.run(ok(bench.prepare())) == exited(127));
  CHECK(has(bench.output(), "/no/such/python"));
}

TEST_CASE("The tenant's variables reach the script and cannot steer the wrapper") {
  UNDER_EACH_SHELL(bench);
  bench.spec.script.data =
      "#!/usr/bin/awk -f\nBEGIN { for (n in ENVIRON) print n \"=\" ENVIRON[n] }";
  bench.spec.environment = {{"PATH", "/nowhere"},
                            {"IFS", "abc1"},
                            {"OPTIND", "x"},
                            {"SHELLOPTS", "errexit:noexec"},
                            {"sw_task", "$(id) '\""},
                            {"SLURM_ARRAY_TASK_ID", "9"},
                            {"SLURM_RESTART_COUNT", "9"},
                            {"PLAIN", "a b"}};
  auto expected = bench.spec.environment;
  bench.spec.environment.insert({{"SLURM_JOB_ID", "7"}, {"SPILLWAY_JOB_DIR", "/"}});
  const Launch launch = ok(bench.prepare());
  expected["PATH"] = fmt::format("{}:{}:/nowhere", launch.environment.at("SPILLWAY_GUARDS"),
                                 launch.environment.at("SPILLWAY_COMMANDS"));
  REQUIRE(bench.run(launch) == 0);
  const std::string seen = "\n" + bench.output();
  INFO(seen);
  for (const auto& [name, value] : expected)
    CHECK(has(seen, fmt::format("\n{}={}\n", name, value)));
  CHECK(has(seen, "\nSLURM_JOB_ID=41\n"));
  CHECK(has(seen, "\nSPILLWAY_JOB_DIR=" + bench.work + "\n"));
  CHECK_FALSE(has(seen, "HELD"));
  CHECK(ok(bench.inspect()).claims.at(0).restart == 0);
}

TEST_CASE("The script starts with no signal ignored and no extra descriptor") {
  UNDER_EACH_SHELL(bench);
  CHECK(bench.run_script(R"(trap -p; for fd in {3..6}; do [ ! -e /dev/fd/$fd ] || echo $fd; done
                            readlink /dev/fd/0)") == 0);
  CHECK(bench.output() == "/dev/null\n");
}

TEST_CASE("The wrapper ends as the script did, and adds nothing to its output") {
  UNDER_EACH_SHELL(bench);
  const auto [body, status, noted] = GENERATE(table<std::string, int, int>({
      {"kill -KILL $$", SIGKILL, 137},
      {"ulimit -c 0; kill -SEGV $$", SIGSEGV, 139},
      {"kill -TERM $$", SIGTERM, 143},
      {"kill -HUP $$", exited(129), 129},
      {"kill -INT $$", SIGINT, 130},
      {"kill -PIPE $$", SIGPIPE, 141},
      {"kill -40 $$", 40, 168},
      {"exit 129", exited(129), 129},
      {"exit 130", exited(130), 130},
      {"exit 137", exited(137), 137},
      {"exit 140", exited(140), 140},
      {"yes | sleep 0; exit ${PIPESTATUS[0]}", exited(141), 141},
      {"exit 127", exited(127), 127},
      {"exit 147", exited(147), 147},
      {"exit 213", exited(exit_code_withheld), 213},
      {"exit 214", exited(exit_code_withheld), 214},
      {"exit 255", exited(255), 255},
  }));
  CHECK(bench.run_script(body) == status);
  CHECK(ok(bench.inspect()).claims.at(0).note ==
        ExitNote{.status = noted, .by_signal = body.contains("kill")});
  CHECK(bench.output().empty());
}

TEST_CASE("The script gets a signal once, whether the wrapper alone or the whole job is sent it") {
  UNDER_EACH_SHELL(bench);
  const int signal = GENERATE(SIGTERM, SIGINT, 40);
  INFO(signal);
  bench.spec.signal = Signal{.number = 40};
  bench.spec.script.data = fmt::format(
      "#!/bin/bash\ntrap 'echo got' {}; trap 'exit 5' USR2; echo ready\n"
      "while :; do sleep 0.05; done 2>/dev/null\n",
      signal);
  const pid_t wrapper = bench.start(ok(bench.prepare()));
  const auto settles_with = [&](const std::string& output) {
    return eventually([&] {
      return bench.output().starts_with(output) &&
             ok(shell(fmt::format("pgrep -P {} -a", wrapper))).contains("sleep 99999999");
    });
  };
  REQUIRE(settles_with("ready\n"));
  kill(wrapper, signal);
  REQUIRE(settles_with("ready\ngot\n"));
  kill(-wrapper, signal);
  REQUIRE(settles_with("ready\ngot\ngot\n"));
  kill(wrapper, SIGUSR2);
  CHECK(status_of(wrapper) == exited(5));
  CHECK(bench.output() == "ready\ngot\ngot\n");
  CHECK(ok(bench.inspect()).claims.at(0).note == ExitNote{5, signal == SIGTERM});
  CHECK_FALSE(shell(fmt::format("pgrep -g {} -f 99999999$", wrapper)));
}

TEST_CASE("A script that signals its whole group on the way out keeps its exit code") {
  UNDER_EACH_SHELL(bench);
  bench.spec.script.data = "#!/bin/sh\nsleep 0.1; trap '' TERM; kill 0; exit 4\n";
  const Launch launch = ok(bench.prepare());
  std::vector<pid_t> runs;
  for (TaskIndex task = 1; task <= 10; ++task) runs.push_back(bench.start(launch, {.task = task}));
  for (const pid_t run : runs) CHECK(status_of(run) == exited(4));
}

TEST_CASE("A script that Slurm's SIGTERM ends is noted as cut short") {
  UNDER_EACH_SHELL(bench);
  bench.spec.script.data = "#!/bin/sh\necho ready\nexec sleep 600\n";
  const pid_t wrapper = bench.start(ok(bench.prepare()));
  REQUIRE(eventually([&] { return bench.output() == "ready\n"; }));
  kill(-wrapper, SIGTERM);
  CHECK(status_of(wrapper) == SIGTERM);
  CHECK(ok(bench.inspect()).claims.at(0).note == ExitNote{143, true, true});
}

}  // namespace
}  // namespace spillway::test
