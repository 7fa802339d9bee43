// spillway jobs
#include <fmt/core.h>

#include <algorithm>

#include "adapters/loop/loop.hpp"
#include "cli/framework/paging.hpp"
#include "cli/jobs/cells.hpp"
#include "cli/jobs/commands.hpp"
#include "cli/jobs/job_filter.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using ledger::Job;

constexpr std::int64_t usual_jobs = 100;

// A workflow's jobs stand under their head.
std::vector<Job> in_families(std::vector<Job> jobs) {
  const auto place_of = [](const Job& job) {
    return std::pair{parse_integer(job.parent.empty() ? job.id : job.parent),
                     parse_integer(job.id)};
  };
  std::ranges::sort(jobs, {}, place_of);
  return jobs;
}

void print_jobs(std::vector<Job> jobs) {
  Table table{{">ID", "NAME", "TENANT", "SITE", "STATE", ">EXIT", ">COST", "POSTED", "REASON"}};
  for (const Job& job : in_families(std::move(jobs))) {
    table.add({job.id, (job.parent.empty() ? "" : "\\_ ") + cell(job.name),
               job.tenant + (job.member.empty() ? "" : "/" + job.member), job.site,
               cell(job.status.state), cell(job.status.exit_code), cell(job.cost),
               to_rfc3339(job.posted_at),
               cell(job.site_trouble.empty() ? job.status.reason : job.site_trouble)});
  }
  print(table.text());
}

int list_jobs(const Arguments& arguments) {
  const bool json = arguments.has("--json");
  const bool all = arguments.has("--all") || (json && !arguments.has("--last"));
  const auto last = parse_integer(arguments.get("--last", std::to_string(usual_jobs)));
  if (last < 1) throw Failure{Reason::invalid, "--last takes a whole number from 1 up"};
  const JobFilter filter{arguments, SystemClock{}.now()};
  auto client = connect(arguments);
  if (json && all) {
    print_list(
        arguments, [&](const std::string& after) { return filter.page(client, after); }, Table{},
        [](Table&, const Job&) {}, "");
    return 0;
  }
  std::vector<Job> jobs = all ? filter.newest(client) : filter.newest(client, *last);
  const bool may_be_more = !all && !arguments.has("--last") && std::ssize(jobs) == last;
  if (json) {
    print_json(jobs);
  } else if (!jobs.empty()) {
    print_jobs(std::move(jobs));
  } else {
    print(filter.is_given() ? "No such jobs.\n"
                            : "No jobs yet. A tenant posts one with `spillway submit job.sh`.\n");
  }
  if (may_be_more) say(fmt::format("these are the last {}; --all lists every job", *last));
  return 0;
}

}  // namespace

Command jobs_command() {
  return {.name = "jobs",
          .summary = "List your jobs",
          .parameters = with_job_filters(
              {{option, "--last", "Only so many of the newest (100; with --json, all)", "COUNT"},
               {flag, "--all", "Every job, however old"},
               json_flag()}),
          .example = "spillway jobs --state failed --since 2d",
          .run = list_jobs};
}

}  // namespace spillway::cli
