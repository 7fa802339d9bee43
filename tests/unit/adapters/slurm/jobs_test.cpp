#include "core/request/quote.hpp"
#include "tests/unit/adapters/slurm/site.hpp"

namespace spillway::test {
namespace {

constexpr const char* long_job = "echo ready; exec sleep 600";

Cluster survey(Site& site) {
  return ok(await<Cluster>(site.loop, *site.scheduler, &Scheduler::survey));
}

TEST_CASE("A survey gives each partition that has nodes, with its shapes and limits") {
  Site site{plain_lab(), GENERATE(Auth::munge, Auth::jwt)};
  const Cluster cluster = survey(site);
  CHECK(site.lab.run("sinfo --version").ends_with(cluster.version));
  CHECK(cluster.max_array_size == 1001);
  const auto shape = [](std::int64_t count, ByGpuType gpus) {
    return NodeShape{count, 8, 2, 16000, std::move(gpus)};
  };
  CHECK(to_json(cluster.partitions) ==
        to_json(std::vector<Partition>{{.name = "batch",
                                        .is_default = true,
                                        .max_nodes = 2,
                                        .max_minutes = 1440,
                                        .default_memory = {100, Per::cpu},
                                        .shapes = {shape(2, {})},
                                        .free = {2, 16, 32000}},
                                       {.name = "gpu",
                                        .max_nodes = 2,
                                        .max_minutes = 1440,
                                        .default_memory = {100, Per::cpu},
                                        .shapes = {shape(1, {{"a100", 2}}), shape(1, {{"t4", 4}})},
                                        .free = {2, 16, 32000, {{"a100", 2}, {"t4", 4}}}},
                                       {.name = "whole",
                                        .max_nodes = 1,
                                        .default_minutes = 5,
                                        .default_memory = {2000, Per::node},
                                        .whole_nodes = true,
                                        .shapes = {shape(1, {})},
                                        .free = {1, 8, 16000}}}));
}

TEST_CASE("A job runs as its tenant, with its arguments and nothing of the daemon's") {
  Site site{plain_lab(), GENERATE(Auth::munge, Auth::jwt)};
  JobSpec spec = script(R"(id -un; id -g; umask; printf '[%s]' "$@"; env >&2; exit 3)");
  spec.arguments = {"a b", "", "$HOME"};
  spec.environment = {{"MINE", "1"}};
  spec.output = "logs/%x-%j.out";
  spec.error = "logs/err";
  const Submission submission = site.prepare(spec);
  const SlurmJobId id = site.submit(submission);
  site.lab.run(fmt::format("scontrol update job {} comment=other", number(id)));
  const SlurmJob job = site.ended(id);

  CHECK(job.token == submission.token);
  CHECK(job.user == site.user);
  CHECK(job.state == SlurmState::failed);
  CHECK(job.exit_code == 3);
  CHECK(job.seconds == (job.end.value() - job.start.value()).count());
  const std::string expected =
      fmt::format("{}\n{}\n0022\n[a b][][$HOME]", site.user, ok(find_user(site.user)).gid);
  CHECK(site.output(job) == expected);
  CHECK(contents(fmt::format("{}/logs/test-{}.out", submission.launch.work_dir, number(id))) ==
        expected);
  const std::string environment = site.output(job, Stream::err);
  CHECK(has(environment, "MINE=1\n"));
  CHECK(has(environment, "SLURM_SUBMIT_DIR=" + submission.launch.work_dir + "\n"));
  CHECK_FALSE(has(environment, "SLURM_JWT"));
  CHECK(has(site.lab.run(fmt::format("scontrol show job {}", number(id))), "Requeue=0"));
  CHECK_FALSE(ok(site.watch()).has_accounting);
}

struct Shape {
  std::string options;  // sbatch's
  Resources resources;
  Allocation allocation;
};

std::vector<Shape> shapes() {
  return {
      {"", {}, {1, 2, 200}},
      {"-N1 -n3 -c2 --mem-per-cpu=512",
       {.nodes = 1, .tasks = 3, .cpus_per_task = 2, .memory = Memory{512, Per::cpu}},
       {1, 6, 3072}},
      {"-N2 --ntasks-per-node=2 --mem=1001",
       {.nodes = 2, .tasks_per_node = 2, .memory = Memory{1001}},
       {2, 4, 2002}},
      {"-N2 -c4", {.nodes = 2, .cpus_per_task = 4}, {2, 8, 800}},
      {"-N2-4 -n1", {.nodes = 2, .nodes_max = 4, .tasks = 1}, {1, 2, 200}},
      {"--gpus-per-node=3", {.gpus = Gpus{"", 3}}, {1, 2, 200, {{"t4", 3}}}},
      {"--gpus=a100:2 --cpus-per-gpu=2",
       {.cpus_per_gpu = 2, .gpus = Gpus{"a100", 2, Per::job}},
       {1, 4, 400, {{"a100", 2}}}},
      {"-N2 --gpus-per-node=2",
       {.nodes = 2, .gpus = Gpus{"", 2}},
       {2, 4, 400, {{"a100", 2}, {"t4", 2}}}},
      {"-n2 --gpus-per-task=t4:1 --mem-per-gpu=500",
       {.tasks = 2, .memory = Memory{500, Per::gpu}, .gpus = Gpus{"t4", 1, Per::task}},
       {1, 2, 1000, {{"t4", 2}}}},
      {"--exclusive --gpus-per-node=t4:1 --mem=0",
       {.memory = Memory{0}, .gpus = Gpus{"t4", 1}, .exclusive = true},
       {1, 8, 16000, {{"t4", 4}}}},
  };
}

TEST_CASE("Each way of asking gets what sbatch gets, and is metered within its quote") {
  const bool with_accounting = GENERATE(false, true);
  Site site{with_accounting ? accounting_lab() : plain_lab(),
            with_accounting ? Auth::jwt : Auth::munge};
  const std::string show =
      "env | grep -E '^SLURM_(N[PT]|[CG]PUS(=|_PER)|MEM|JOB_N[AU]|TASKS_P|TRES_)' | sort";
  Offering offering{"lab", "USD", 1001, survey(site).partitions};
  offering.partitions.resize(2);
  for (Partition& partition : offering.partitions) partition.default_minutes = 10;

  std::vector<SlurmJobId> ours;
  std::vector<std::string> theirs;
  put(site.folder / "show", script(show).script.data);
  for (const Shape& shape : shapes()) {
    const JobSpec spec = script(show, shape.resources);
    ours.push_back(site.submit(spec));
    if (with_accounting) continue;
    theirs.push_back(
        site.lab.run(fmt::format("sbatch --parsable -J test -t10 -p {} {} {} 2>&-", spec.partition,
                                 shape.options, site.folder / "show")));
  }
  for (std::size_t index = 0; index < ours.size(); ++index) {
    const Shape shape = shapes()[index];
    INFO(shape.options);
    const SlurmJob job = site.ended(ours[index]);
    CHECK(job.state == SlurmState::completed);
    CHECK(to_json(job.allocation) == to_json(shape.allocation));
    INFO(to_json(job.demand));
    CHECK(job.demand.minutes == 10);
    const Allocation largest = ok(quote(script(show, shape.resources), offering)).largest;
    CHECK(job.demand.nodes <= largest.nodes);
    CHECK(job.demand.cpus <= largest.cpus);
    CHECK(job.demand.memory_mib <= largest.memory_mib);
    CHECK(job.demand.gpus <= gpu_count(largest));

    if (with_accounting) {
      const SlurmJob run = site.accounted(job.id).at(0);
      CHECK(std::tie(run.token, run.user, run.state, run.start, run.end, run.seconds) ==
            std::tie(job.token, job.user, job.state, job.start, job.end, job.seconds));
      CHECK(to_json(run.allocation) == to_json(shape.allocation));
    } else {
      const std::string wait = fmt::format("squeue -h -t all -j {} -o %T", theirs[index]);
      REQUIRE(eventually([&] { return site.lab.run(wait) == "COMPLETED"; }));
      CHECK(site.output(job) == contents(site.lab.path("work/slurm-" + theirs[index] + ".out")));
    }
  }
}

TEST_CASE("A script that crashes is told from a launch that fails") {
  Site site{accounting_lab()};
  const SlurmJobId crash = site.submit(script("ulimit -c 0; kill -SEGV $$"));
  JobSpec starved = script("true");
  starved.input = "missing";
  const SlurmJobId launch = site.submit(starved);
  for (const SlurmJob& job : {site.ended(crash), site.accounted(crash).at(0)}) {
    CHECK(job.state == SlurmState::failed);
    CHECK(job.signal == SIGSEGV);
    CHECK(job.reason != "JobLaunchFailure");
  }
  CHECK(site.ended(launch).state == SlurmState::launch_failed);
  CHECK(site.accounted(launch).at(0).state == SlurmState::launch_failed);
}

TEST_CASE("Suspended time is left out, and a requeued job has a record for each run") {
  Site site{accounting_lab()};
  JobSpec spec = script(R"(echo "run $SLURM_RESTART_COUNT"; exec sleep 600)");
  spec.requeue = true;
  const SlurmJobId id = site.submit(spec);
  const auto command = [&](std::string_view verb) {
    site.lab.run(fmt::format("scontrol {} {}", verb, number(id)));
  };
  const Timestamp start = site.started(id).start.value();
  command("suspend");
  const std::int64_t before = site.once(id, SlurmState::suspended).seconds;
  std::this_thread::sleep_for(Seconds{3});
  CHECK(site.records(id).at(0).seconds == before);
  command("resume");
  const SlurmJob resumed = site.once(id, [&](const SlurmJob& job) { return job.seconds > before; });
  CHECK(resumed.seconds <= (SystemClock{}.now() - start).count() - 3);

  command("requeue");
  const SlurmJob waiting = site.once(id, [](const SlurmJob& job) { return !job.completing; });
  CHECK(waiting.state == SlurmState::pending);
  CHECK(waiting.restart == 1);
  CHECK_FALSE(waiting.start);
  std::this_thread::sleep_for(Seconds{1});  // slurmd refuses a job in the second that it ended it.
  command("update starttime=now job");
  site.cancel(site.once(id, [&](const SlurmJob& job) { return has(site.output(job), "run 1"); }));
  const SlurmJob last = site.ended(id);

  const auto runs = site.accounted(id, 2);
  CHECK(runs[0].state == SlurmState::requeued);
  CHECK(runs[0].restart == 0);
  CHECK(runs[0].seconds >= resumed.seconds);
  CHECK(runs[0].seconds <= (runs[0].end.value() - start).count() - 3);
  CHECK(runs[1].state == SlurmState::cancelled);
  CHECK(runs[1].restart == 1);
  CHECK(runs[1].seconds == last.seconds);
}

TEST_CASE("A job that is cancelled while suspended has the same time in both records") {
  Site site{accounting_lab()};
  const SlurmJobId id = site.submit(script(long_job));
  site.once(id, [](const SlurmJob& job) { return job.seconds >= 2; });
  site.lab.run(fmt::format("scontrol suspend {}", number(id)));
  const SlurmJob suspended = site.once(id, SlurmState::suspended);
  std::this_thread::sleep_for(Seconds{2});
  site.cancel(suspended);
  CHECK(site.ended(id).seconds == suspended.seconds);
  CHECK(site.accounted(id).at(0).seconds == suspended.seconds);
}

TEST_CASE("A job that shrinks is still one run, and CPU time used is kept apart") {
  Site site{accounting_lab()};
  const SlurmJobId busy =
      site.submit(script("(ulimit -t 1; yes >/dev/null); sleep 1", {.cpus_per_task = 4}));
  const SlurmJobId id = site.submit(
      script("sleep 2; scontrol update job $SLURM_JOB_ID numnodes=1; sleep 1", {.nodes = 2}));
  const SlurmJob job = site.ended(id);
  std::vector<SlurmJob> runs;
  REQUIRE(eventually(
      [&] { return !(runs = site.accounting({id}).value_or(AccountingView{}).jobs).empty(); }));
  REQUIRE(runs.size() == 1);
  CHECK(runs[0].restart == 0);
  CHECK(runs[0].start == job.start);
  CHECK(runs[0].seconds == job.seconds);
  CHECK(runs[0].allocation == Allocation{1, 2, 200});
  CHECK(site.accounted(busy).at(0).used.cpu_seconds == 1);
}

TEST_CASE("An array shows its pending tasks in full, and is cancelled task by task") {
  Site site{accounting_lab()};
  JobSpec spec = script(long_job);
  std::vector<TaskIndex> tasks;
  for (TaskIndex step = 1; step < 30; ++step) tasks.push_back(step * step);
  spec.array = Array{format_indexes(tasks), 2};
  const SlurmJobId id = site.submit(spec);
  REQUIRE(eventually([&] { return site.records(id).size() == 3; }));
  auto records = site.records(id);
  CHECK(records[0].tasks == std::vector<TaskIndex>{1});
  CHECK(records[0].id != id);
  CHECK(records[2].tasks == std::vector(tasks.begin() + 2, tasks.end()));
  CHECK(records[2].demand == Demand{"batch", 10, 1, 1, 100, 0, 2, "normal"});
  CHECK_FALSE(records[2].unstartable);

  const std::string token = records[0].token;
  ok(site.intervene({{token, site.user, id, {1, 9, 16}, true}}));
  records = site.records(id);
  CHECK(records[0].state == SlurmState::running);
  CHECK(records[2].tasks == std::vector(tasks.begin() + 4, tasks.end()));

  site.cancel(records[0]);
  const SlurmJob unstarted = site.records(id).at(2);
  CHECK(unstarted.state == SlurmState::cancelled);
  CHECK(unstarted.tasks == records[2].tasks);
  CHECK_FALSE(unstarted.start);
  CHECK(eventually([&] {
    auto runs = ok(site.accounting({})).jobs;
    std::erase_if(runs, [&](const SlurmJob& run) { return run.job != id || run.restart != 0; });
    const auto rest = std::ranges::find(runs, unstarted.tasks, &SlurmJob::tasks);
    return runs.size() == 3 && rest != runs.end() && !rest->start;
  }));
}

TEST_CASE("A job that can never start is told from one that is held, and its growth shows") {
  Site site{accounting_lab()};
  // With accounting, 24.11 moves a job to another partition only if its user has an association.
  site.lab.run(fmt::format("sacctmgr -i add account market; sacctmgr -i add user {} account=market",
                           site.user));
  const SlurmJobId id = site.submit(script("true", {.minutes = 2000}));
  const SlurmJob stuck =
      site.once(id, [](const SlurmJob& job) { return job.reason == "PartitionTimeLimit"; });
  CHECK(stuck.unstartable);
  CHECK_FALSE(stuck.start);

  site.lab.run(
      fmt::format("scontrol hold {0}; scontrol update job {0} name=other partition=gpu "
                  "timelimit=20 numnodes=2 numcpus=6 gres=gpu:2 minmemorynode=300",
                  number(id)));
  const SlurmJob held = site.records(id).at(0);
  CHECK(held.token == stuck.token);
  CHECK_FALSE(held.unstartable);
  CHECK(to_json(held.demand) == to_json(Demand{"gpu", 20, 2, 6, 600, 4, 0, "normal", 0, "gpu"}));

  site.cancel(held);
  for (const SlurmJob& job : {site.ended(id), site.accounted(id).at(0)}) {
    CHECK(job.state == SlurmState::cancelled);
    CHECK_FALSE(job.start);
    CHECK(job.end);
    CHECK(job.allocation == Allocation{});
  }
}

TEST_CASE("A cancel needs the right token and user, and asks once for any number of jobs") {
  Site site{plain_lab()};
  const Submission stuck = site.prepare(script("true", {.minutes = 2000}));
  std::vector<Intervention> all(200, {stuck.token, site.user});
  for (Intervention& each : all) each.job = site.submit(stuck);
  ok(site.intervene({{"spillway.other", site.user, all[0].job},
                     {stuck.token, "root", all[0].job},
                     {stuck.token, site.user, SlurmJobId{999'999}}}));
  CHECK(site.records(all[0].job).at(0).state == SlurmState::pending);

  site.lab.run("sdiag --reset");
  ok(site.intervene(all));
  const QueueView view = ok(await<QueueView>(site.loop, *site.scheduler, &Scheduler::watch,
                                             QueueQuery{.owners = {site.user}}));
  CHECK(site.lab.run("sdiag | awk '/REQUEST_JOB_.*INFO/ { print $1, $(NF - 2) }'") ==
        "REQUEST_JOB_USER_INFO count:2");
  CHECK(std::ranges::count_if(view.jobs, [&](const SlurmJob& job) {
          return job.token == stuck.token && job.state == SlurmState::cancelled;
        }) == 200);
}

TEST_CASE("A probe asks the node, and knows nothing under JWT") {
  const Auth auth = GENERATE(Auth::munge, Auth::jwt);
  Site site{plain_lab(), auth};
  const SlurmJobId finished = site.submit(script("true"));
  const SlurmJob live = site.started(site.submit(script(long_job)));
  const std::vector<Presence> expected =
      auth == Auth::jwt ? std::vector(3, Presence::unknown)
                        : std::vector{Presence::alive, Presence::gone, Presence::unknown};
  CHECK(
      site.probe({{live.id, live.host}, {finished, site.ended(finished).host}, {live.id, "x9"}}) ==
      expected);
  site.cancel(live);
}

TEST_CASE("The warning before the time limit arrives once, and so does the SIGTERM at it") {
  Site site{plain_lab()};
  const std::string body =
      "trap 'echo warned' USR1; trap 'echo ended' TERM; echo ready\n"
      "while :; do sleep 0.1; done 2>/dev/null";
  JobSpec spec = script(body, {.minutes = 5});
  spec.error = "err";
  const SlurmJobId late = site.submit(spec);
  spec.signal = Signal{SIGUSR1, 600, true};
  const SlurmJobId warned = site.submit(spec);
  site.started(late);
  // Slurm looks at its limits every 30 s.
  site.lab.run(fmt::format("scontrol update job {} endtime=now+1", number(late)));

  const SlurmJob ended = site.ended(late);
  CHECK(ended.state == SlurmState::timeout);
  CHECK(site.output(ended) == "ready\nended\n");
  site.cancel(
      site.once(warned, [&](const SlurmJob& job) { return has(site.output(job), "warn"); }));
  CHECK(site.output(site.ended(warned)) == "ready\nwarned\nended\n");
}

}  // namespace
}  // namespace spillway::test
