// Sees the workspace from a compute node, through a job.
#include <fmt/format.h>

#include <thread>

#include "adapters/files/mounts.hpp"
#include "adapters/workspace/mark.hpp"
#include "adapters/workspace/workspace.hpp"
#include "cli/site/program/checks.hpp"
#include "core/base/text.hpp"
#include "core/request/quote.hpp"
#include "daemon/journal/journal.hpp"
#include "daemon/market/offer.hpp"
#include "daemon/process/workspace_setup.hpp"

namespace spillway::cli {
namespace {

constexpr const char* check = "workspace";
constexpr const char* mount_fix =
    "mount workspace_dir and home_dir under the same paths on every node, and let the tenants' "
    "users reach them";
constexpr Millis look_interval{500};

// Its arguments are the files that no job should be able to read.
constexpr const char* script = R"(#!/bin/sh
[ -w . ] && [ -w "$HOME" ] && echo "writable"
findmnt --noheadings --output OPTIONS --target . | sed -n '$s,^,mounted ,p'
for secret; do [ -r "$secret" ] && echo "readable $secret"; done
exit 0
)";

Result<JobSpec> test_job(const Config& config, const Cluster& cluster) {
  std::vector<std::string> ignored;
  JobSpec spec{.name = "spillway-doctor",
               .script = {script},
               .arguments = {config.site.key, Journal::path_in(config.site.state_dir)},
               .resources = {.memory = Memory{.mib = 64}, .minutes = 1}};
  if (!config.slurm.token_file.empty()) spec.arguments.push_back(config.slurm.token_file);
  auto quoted = quote(std::move(spec), make_offering(config, cluster, ignored));
  if (!quoted) return fail(quoted.error());
  return std::move(quoted->spec);
}

// Its last record. One that has not ended in time is cancelled.
Result<SlurmJob> follow(Loop& loop, Scheduler& scheduler, const Intervention& job,
                        Seconds wait_max) {
  Result<SlurmJob> last =
      fail(Reason::not_found, "Slurm does not show the test job", "look at slurmctld's log");
  for (const Ticks deadline = SystemClock{}.ticks() + wait_max; SystemClock{}.ticks() < deadline;) {
    std::this_thread::sleep_for(look_interval);
    const auto view =
        await<QueueView>(loop, [&](const auto& reply) { scheduler.watch({}, reply); });
    if (!view) continue;
    if (const auto row = std::ranges::find(view->jobs, job.token, &SlurmJob::token);
        row != view->jobs.end())
      last = *row;
    if (last && has_ended(last->state)) return last;
  }
  std::ignore = await<void>(loop, [&](const auto& reply) { scheduler.intervene({job}, reply); });
  return last;
}

// Opening a folder makes an NFS client drop what it has cached of it, but not under `nocto`.
void check_caching(CheckReport& report, const Config& config, const std::string& machine,
                   std::string_view options) {
  for (const std::string_view option : split_at(options, ',')) {
    if (option == "nocto") {
      report.warn("caching",
                  machine +
                      " mounts the workspace with nocto, so a job's claim or result can "
                      "stay hidden, and the job can end as lost",
                  "mount it without nocto");
    }
    const auto seconds = parse_integer(option.substr(option.find('=') + 1)).value_or(0);
    if (option.starts_with("acdirmax=") && Seconds{seconds} > config.metering.lost_after) {
      report.warn("caching",
                  fmt::format("{} keeps the workspace's listings for up to {} s, which is longer "
                              "than lost_after",
                              machine, seconds),
                  "lower acdirmax or actimeo, or raise [metering] lost_after");
    }
  }
}

void judge(CheckReport& report, const Config& config, const SlurmJob& job,
           const std::string& output) {
  if (!has_ended(job.state)) {
    return report.warn(check,
                       fmt::format("the test job was still {} ({}), so it was cancelled",
                                   name_of(job.state), job.reason),
                       "run this again when a node is free, or with a longer --wait");
  }
  const auto lines = split_at(output, '\n');
  if (job.state != SlurmState::completed || std::ranges::count(lines, "writable") == 0) {
    return report.fail(
        check,
        fmt::format(
            "a job of user {} on {} could not write to its folder and home ({}, exit code {})",
            job.user, job.host, name_of(job.state), job.exit_code),
        mount_fix);
  }
  report.pass(check,
              fmt::format("a job of user {} on {} wrote to its folder, and this machine read it",
                          job.user, job.host));
  for (const std::string_view line : lines) {
    if (line.starts_with("mounted "))
      check_caching(report, config, "node " + job.host, line.substr(line.find(' ') + 1));
    if (!line.starts_with("readable ")) continue;
    const std::string finding =
        fmt::format("that job could read {}", line.substr(line.find(' ') + 1));
    geteuid() == 0 ? report.fail(check, finding, "close it to all but root")
                   : report.warn(check, finding, "start the daemon as root");
  }
}

}  // namespace

bool check_mounts(CheckReport& report, const Config& config) {
  if (!report.need(check, set_up_workspace(config))) return false;
  check_caching(report, config, "this machine",
                mount_of(config.site.workspace_dir).value_or(Mount{}).options);
  const WorkspaceSettings settings = workspace_settings(config);
  return std::ranges::all_of(settings.folders(), [&](const std::string& folder) {
    return report.need(check, check_mark(folder, settings.stand_in_mark));
  });
}

void check_workspace(CheckReport& report, const Config& config, const Cluster& cluster,
                     const Launcher& launcher, const JobFolder& tenant, Seconds wait_max) {
  auto spec = test_job(config, cluster);
  if (!report.need(check, spec)) return;
  Loop loop;
  const auto workspace = make_workspace(loop, launcher);
  const auto scheduler = make_slurm_scheduler(loop, launcher);
  const std::string token = fmt::format("{}doctor.{}", token_prefix, random_hex(8));
  const JobFolder folder{tenant.tenant, tenant.user, "doctor-" + random_hex(8)};
  const auto launch = await<Launch>(
      loop, [&](const auto& reply) { workspace->prepare(folder, token, *spec, reply); });
  if (!report.need(check, launch, mount_fix)) return;

  spec->script = {};
  const auto named = config.tenants.find(tenant.tenant);
  const Config::Tenant& terms = named == config.tenants.end() ? config.pool.terms : named->second;
  const auto view = await<QueueView>(loop, [&](const auto& reply) { scheduler->watch({}, reply); });
  // Only root's mark keeps a running daemon from taking the job for one that the tenant smuggled
  // in.
  const bool marks = geteuid() == 0;
  const Submission submission{.token = token,
                              .user = tenant.user,
                              .account = terms.account,
                              .spec = *spec,
                              .launch = *launch,
                              .held = marks,
                              .reservation = terms.reservation,
                              .cluster = view ? view->cluster : ""};
  auto answer =
      await<SubmitAnswer>(loop, [&](const auto& reply) { scheduler->submit(submission, reply); });
  if (answer && answer->answer != Answer::accepted) {
    answer =
        fail(Reason::forbidden,
             fmt::format("Slurm did not take a job of user {}: {}", tenant.user,
                         to_string(Error{.cause = answer->message, .fix = answer->for_operator})),
             fmt::format("let that user submit to partition {} from this host; job_submit.lua sees "
                         "the daemon's jobs as that user's own",
                         spec->partition));
  }
  if (answer && marks) {
    const Intervention release{
        .token = token, .user = tenant.user, .job = answer->job, .act = Act::release, .mark = true};
    report.need(check, await<void>(loop, [&](const auto& reply) {
                  scheduler->intervene({release}, reply);
                }));
  }
  const auto job = answer ? follow(loop, *scheduler, {token, tenant.user, answer->job}, wait_max)
                          : fail(answer.error());
  if (report.need(check, job)) {
    const auto log =
        await<LogPiece>(loop, [&](const auto& reply) { workspace->read_log({folder}, reply); });
    judge(report, config, *job, log ? log->data.data : "");
  }
  report.need(check, await<void>(loop, [&](const auto& reply) {
                workspace->tidy({tenant, {folder.name}}, reply);
              }));
}

}  // namespace spillway::cli
