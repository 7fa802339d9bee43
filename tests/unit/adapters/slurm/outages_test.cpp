#include "tests/unit/adapters/slurm/site.hpp"

namespace spillway::test {
namespace {

template <class T>
void expect_outage(const Result<T>& result, std::string_view words) {
  const std::string message = why(result);
  INFO(message);
  CHECK(result.error().reason == Reason::unavailable);
  CHECK(has(message, words));
}

TEST_CASE("A bad slurm.conf or a missing worker is named") {
  const OpenFolder folder;
  SlurmSettings settings{.conf = folder / "slurm.conf", .worker = SPILLWAY_WORKER};
  std::string words = "cannot read " + settings.conf;
  SECTION("no file") {}
  SECTION("a mistake in it") {
    put(settings.conf, contents(plain_lab().conf()) + "NoSuchKey=1\n");
    words = "correct slurm.conf";
  }
  SECTION("no worker") {
    settings.worker = folder / "gone";
    words = "run spillway-build-worker";
  }
  const auto launcher = ok(Launcher::start({slurm_role(settings)}));
  Loop loop;
  const auto scheduler = make_slurm_scheduler(loop, *launcher);
  expect_outage(await<QueueView>(loop, *scheduler, &Scheduler::watch, QueueQuery{}), words);
}

TEST_CASE("A bad token is named, and a new one works without a restart") {
  Site site{plain_lab(), Auth::jwt};
  const std::string good = contents(site.token_file);
  ok(site.watch());
  put(site.token_file, site.lab.run("scontrol token lifespan=1"));
  REQUIRE(eventually([&] { return !site.watch(); }));
  expect_outage(site.watch(), site.token_file + " expired at");
  expect_outage(site.offer(site.prepare(script("true"))), "expired at");

  put(site.token_file, good.substr(0, good.rfind('.')) + ".forged");
  expect_outage(site.watch(), "accepts the token in " + site.token_file);
  put(site.token_file, "");
  expect_outage(site.watch(), "does not hold a token");
  std::filesystem::remove(site.token_file);
  expect_outage(site.watch(), "cannot read " + site.token_file);
  put(site.token_file, good);
  ok(site.watch());
}

TEST_CASE("A worker that is killed is replaced") {
  Site site{plain_lab()};
  ok(site.watch());
  const pid_t worker = launched().at(0);
  kill(worker, SIGSTOP);
  const Pending<QueueView> cut{site.loop};
  site.scheduler->watch({}, cut.reply());
  ok(await<Cluster>(site.loop, *site.scheduler, &Scheduler::survey));
  kill(worker, SIGKILL);
  expect_outage(cut.get(), "the Slurm worker ended");
  ok(site.watch());
}

TEST_CASE("Each of Slurm's daemons may fail, and no failure passes for an answer") {
  const Lab lab{"--accounting", "MessageTimeout=2"};
  Site site{lab};
  const SlurmJob live = site.started(site.submit(script("echo ready; exec sleep 600")));
  const Timestamp booted = ok(site.watch()).controller_started;
  CHECK(eventually([&] { return site.accounting({}).value_or(AccountingView{}).caught_up; }));

  INFO("a frozen controller: submits time out and then land, and only one of them runs");
  const Submission twice = site.prepare(script("echo ran >>count"));
  lab.signal("slurmctld", SIGSTOP);
  const Pending<SubmitAnswer> first{site.loop};
  site.scheduler->submit(twice, first.reply());
  CHECK(site.probe({{live.id, live.host}}) == std::vector{Presence::alive});
  expect_outage(site.offer(twice), "timed out");
  expect_outage(first.get(), "timed out");
  lab.signal("slurmctld", SIGCONT);
  CHECK(eventually([&] {
    std::vector<std::int64_t> codes;
    for (const SlurmJob& job : ok(site.watch()).jobs) {
      if (job.token == twice.token && job.end) codes.push_back(job.exit_code);
    }
    std::ranges::sort(codes);
    return codes == std::vector<std::int64_t>{0, exit_claim_lost};
  }));
  CHECK(contents(twice.launch.work_dir + "/count") == "ran\n");

  INFO("a frozen slurmdbd, then a dead one");
  lab.signal("slurmdbd", SIGSTOP);
  expect_outage(site.accounting({live.id}, true), "gave no answer in time");
  lab.signal("slurmdbd", SIGKILL);
  expect_outage(site.accounting({}), "slurmdbd");

  INFO("a dead slurmd");
  lab.signal("slurmd-" + live.host, SIGKILL);
  CHECK(site.probe({{live.id, live.host}}) == std::vector{Presence::unknown});

  INFO("a dead controller, then a new one");
  lab.signal("slurmctld", SIGKILL);
  expect_outage(site.offer(twice), "check that slurmctld runs");
  lab.start("slurmdbd");
  lab.start("slurmctld");
  CHECK(ok(site.watch()).controller_started > booted);

  INFO("a dead munged");
  lab.signal("munged", SIGTERM);
  REQUIRE(eventually([&] { return !std::filesystem::exists(lab.path("run/munge.sock")); }));
  expect_outage(site.watch(), "check that munged runs");
}

}  // namespace
}  // namespace spillway::test
