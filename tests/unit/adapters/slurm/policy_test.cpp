#include "tests/unit/adapters/slurm/site.hpp"

namespace spillway::test {
namespace {

void expect(Site& site, const Submission& submission, Answer answer, std::string_view words) {
  const SubmitAnswer got = ok(site.offer(submission));
  INFO(got.message);
  CHECK(name_of(got.answer) == name_of(answer));
  CHECK(has(got.message, words));
}

TEST_CASE("The worker submits only for a configured, unprivileged user") {
  Site site{plain_lab()};
  Submission submission = site.prepare(script("true"));
  const auto expect_as = [&](const char* user, Answer answer, std::string_view cause) {
    submission.user = user;
    const SubmitAnswer got = ok(site.offer(submission));
    CHECK(name_of(got.answer) == name_of(answer));
    CHECK(has(got.for_operator, cause));
    CHECK_FALSE(has(got.message, cause));
  };
  expect_as("bin", Answer::refused, "is no tenant's");
  expect_as("root", Answer::refused, "root's uid or gid");
  expect_as("no-such-user", Answer::later, "was not found");
  CHECK(std::ranges::count(ok(site.watch()).jobs, submission.token, &SlurmJob::token) == 0);
}

TEST_CASE("What Slurm can never take is refused with its reason") {
  Site site{plain_lab()};
  JobSpec spec = script("true");
  spec.partition = "nowhere";
  expect(site, site.prepare(spec), Answer::refused, "Invalid partition");
  expect(site, site.prepare(script("true", {.constraint = "quantum"})), Answer::refused, "feature");
  expect(site, site.prepare(script("true", {.memory = Memory{99'000}})), Answer::refused, "node");
  expect(site, site.prepare(script("true", {.gpus = Gpus{"h100"}})), Answer::refused, "node");
}

TEST_CASE("A site's own rules are passed on, and a quota is told from a size limit") {
  const OpenFolder rules;
  put(rules / "job_submit.lua", R"(
    function slurm_job_submit(job)
      if job.name == "mine" then slurm.log_user("No mining here."); return slurm.ERROR end
      if job.name == "long" then slurm.log_user("Time was cut."); job.time_limit = 7 end
      return slurm.SUCCESS
    end
    function slurm_job_modify() return slurm.SUCCESS end)");
  const Lab lab{"--accounting --job-submit=" + (rules / "job_submit.lua"),
                "AccountingStorageEnforce=limits,qos\nPrivateData=jobs,usage"};
  Site site{lab};
  lab.run(
      fmt::format("sacctmgr -i add account market; sacctmgr -i add user {} account=market "
                  "maxsubmit=1; sacctmgr -i modify qos normal set flags=DenyOnLimit maxwall=60",
                  site.user));

  CHECK(ok(site.watch()).rewrites_jobs);

  Submission submission = site.prepare(script("sleep 600"));
  submission.account = "nobodys";
  expect(site, submission, Answer::refused, "Invalid account");
  submission.account = "market";
  submission.spec.resources.minutes = 61;
  expect(site, submission, Answer::refused, "QOSMaxWallDurationPerJobLimit");
  submission.spec.name = "mine";
  expect(site, submission, Answer::refused, "No mining here.");

  submission.spec.name = "long";
  lab.run("scontrol update partition=batch state=drain");
  expect(site, submission, Answer::later, "partition");
  lab.run("scontrol update partition=batch state=down");
  expect(site, submission, Answer::accepted, "Time was cut.");
  expect(site, submission, Answer::later, "AssocMaxSubmitJobLimit");

  const SlurmJob job = ok(site.watch()).jobs.at(0);
  CHECK(job.demand.minutes == 7);
  CHECK_FALSE(job.unstartable);
  site.cancel(job);
  CHECK(site.accounted(job.id).at(0).token == submission.token);
}

}  // namespace
}  // namespace spillway::test
