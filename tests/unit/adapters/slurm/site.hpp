// A real Slurm, and the daemon's two adapters in front of it.
#pragma once

#include <algorithm>
#include <csignal>

#include "adapters/slurm/scheduler.hpp"
#include "adapters/workspace/mark.hpp"
#include "adapters/workspace/workspace.hpp"
#include "tests/unit/children.hpp"

namespace spillway::test {

class Lab {
 public:
  Lab(std::string_view options, std::string_view settings) {
    ok(shell(
        fmt::format("SLURM_LAB_EXTRA='{}' {} up {} {}", settings, SPILLWAY_LAB, dir_, options)));
  }
  Lab(const Lab&) = delete;
  ~Lab() {
    if (const auto down = shell(fmt::format("{} down {}", SPILLWAY_LAB, dir_)); !down) {
      std::fputs(down.error().cause.c_str(), stderr);
    }
  }

  [[nodiscard]] std::string conf() const { return dir_ + "/etc/slurm.conf"; }
  [[nodiscard]] std::string path(const std::string& name) const { return dir_ + "/" + name; }

  // NOLINTBEGIN(modernize-use-nodiscard): most commands are run for their effect.
  std::string run(const std::string& command) const {
    return ok(shell(fmt::format("export SLURM_CONF={}; cd {}/work; {}", conf(), dir_, command)));
  }
  // NOLINTEND(modernize-use-nodiscard)

  void signal(const std::string& daemon, int number) const {
    REQUIRE(kill(std::stoi(contents(path("run/" + daemon + ".id"))), number) == 0);
  }

  void start(const std::string& daemon) const {
    run(fmt::format("{} start {} {}", SPILLWAY_LAB, dir_, daemon));
  }

 private:
  OpenFolder folder_;
  std::string dir_ = folder_ / "lab";
};

// Tests that leave a lab as they found it share these two.
inline const Lab& plain_lab() {
  static const Lab lab{"",
                       "PartitionName=whole Nodes=c2 OverSubscribe=EXCLUSIVE MaxNodes=1 "
                       "DefaultTime=5 DefMemPerNode=2000\n"
                       "PartitionName=empty"};
  return lab;
}

inline const Lab& accounting_lab() {
  // Only one of the two GPU types is tracked by its name.
  static const Lab lab{"--accounting", "AccountingStorageTRES=gres/gpu,gres/gpu:a100"};
  return lab;
}

inline std::uint32_t number(SlurmJobId id) { return std::to_underlying(id); }

inline JobSpec script(const std::string& body, Resources resources = {}) {
  if (!resources.minutes) resources.minutes = 10;
  return {.name = "test",
          .partition = resources.gpus ? "gpu" : "batch",
          .script = {"#!/bin/bash\n" + body + "\n"},
          .resources = resources};
}

enum class Auth { munge, jwt };

class Site {
 public:
  explicit Site(const Lab& in, Auth auth = Auth::munge, SlurmDeadlines deadlines = {}) : lab(in) {
    SlurmSettings settings{
        .users = {user, "root", "no-such-user"}, .conf = lab.conf(), .worker = SPILLWAY_WORKER};
    if (auth == Auth::jwt) {
      settings.token_file = token_file;
      put(token_file, lab.run("scontrol token lifespan=900") + "\r\n");
    }
    ok(make_marked(folder / "100%j"));
    launcher = ok(Launcher::start(
        {slurm_role(settings), workspace_role({folder / "100%j", {{"acme", {user}}}})}));
    scheduler = make_slurm_scheduler(loop, *launcher, deadlines);
    workspace = make_workspace(loop, *launcher);
  }

  Submission prepare(const JobSpec& spec) {
    static int jobs = 0;
    const std::string name = std::to_string(++jobs);
    const std::string token = "spillway." + name;
    return {.token = token,
            .user = user,
            .spec = spec,
            .launch = ok(await<Launch>(loop, *workspace, &Workspace::prepare,
                                       JobFolder{"acme", user, name}, token, spec))};
  }

  Result<SubmitAnswer> offer(const Submission& submission) {
    return await<SubmitAnswer>(loop, *scheduler, &Scheduler::submit, submission);
  }

  SlurmJobId submit(const Submission& submission) {
    const SubmitAnswer answer = ok(offer(submission));
    INFO(answer.message);
    REQUIRE(answer.answer == Answer::accepted);
    return answer.job;
  }
  SlurmJobId submit(const JobSpec& spec) { return submit(prepare(spec)); }

  Result<QueueView> watch() {
    return await<QueueView>(loop, *scheduler, &Scheduler::watch, QueueQuery{});
  }

  std::vector<SlurmJob> records(SlurmJobId job) {
    auto all = ok(watch()).jobs;
    std::erase_if(all, [&](const SlurmJob& each) { return each.job != job; });
    std::ranges::sort(all, {}, &SlurmJob::tasks);
    return all;
  }

  // The job's first record, once it passes the test.
  template <class Test>
  SlurmJob once(SlurmJobId job, Test passes) {
    SlurmJob last;
    const bool passed = eventually([&] { return passes(last = records(job).at(0)); });
    INFO(to_json(last));
    REQUIRE(passed);
    return last;
  }
  SlurmJob once(SlurmJobId job, SlurmState state) {
    return once(job, [&](const SlurmJob& seen) { return seen.state == state; });
  }
  SlurmJob ended(SlurmJobId job) {
    return once(job,
                [](const SlurmJob& seen) { return has_ended(seen.state) && !seen.completing; });
  }
  // Running, with a script that has begun by printing a line.
  SlurmJob started(SlurmJobId job) {
    return once(job, [&](const SlurmJob& seen) { return seen.start && !output(seen).empty(); });
  }

  Result<AccountingView> accounting(std::vector<SlurmJobId> ids, bool optional = false) {
    return await<AccountingView>(loop, *scheduler, &Scheduler::read_accounting,
                                 AccountingQuery{{user}, since, std::move(ids), optional});
  }

  // The job's runs in accounting, once there are that many and each that ran has its CPU time.
  std::vector<SlurmJob> accounted(SlurmJobId id, std::size_t runs = 1) {
    std::vector<SlurmJob> found;
    const bool passed = eventually([&] {
      found = accounting({id}).value_or(AccountingView{}).jobs;
      return found.size() == runs && std::ranges::all_of(found, [](const SlurmJob& run) {
               return !run.start || run.used.cpu_seconds;
             });
    });
    INFO(to_json(found));
    REQUIRE(passed);
    return found;
  }

  Result<void> intervene(std::vector<Intervention> interventions) {
    return await<void>(loop, *scheduler, &Scheduler::intervene, std::move(interventions));
  }
  void cancel(const SlurmJob& job) { ok(intervene({{job.token, job.user, job.job}})); }

  std::vector<Presence> probe(std::vector<Probe> probes) {
    return ok(await<std::vector<Presence>>(loop, *scheduler, &Scheduler::probe, std::move(probes)));
  }

  std::string output(const SlurmJob& job, Stream stream = Stream::out) {
    const JobFolder where{"acme", user, job.token.substr(token_prefix.size())};
    return ok(await<LogPiece>(loop, *workspace, &Workspace::read_log,
                              LogQuery{where, job.tasks.at(0), stream}))
        .data.data;
  }

  const Lab& lab;
  const std::string user = tenant_user();
  const Timestamp since = SystemClock{}.now();
  const OpenFolder folder;
  const std::string token_file = folder / "token";
  std::unique_ptr<Launcher> launcher;
  Loop loop;
  std::unique_ptr<Scheduler> scheduler;
  std::unique_ptr<Workspace> workspace;
};

}  // namespace spillway::test
