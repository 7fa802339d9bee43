#include "tests/sim/scenario.hpp"

#include <fmt/core.h>

#include "tests/sim/checks/checks.hpp"

namespace spillway::sim {
namespace {

constexpr std::chrono::hours time_to_settle{2};
constexpr std::int64_t looks_to_settle = 7;  // Time for the logs.
constexpr std::int64_t looks_per_sweep = 3;

}  // namespace

Scenario::Scenario(Timeline& timeline) : timeline_(timeline), ledger_(timeline) {
  for (const std::string& name : timeline.sites) sites.emplace_back(timeline, name, ledger_);
}

void Scenario::run() {
  for (SiteHost& host : sites) host.start_daemon();
  plan_jobs();
  plan_faults();
  look_at_market();

  Findings& findings = timeline_.findings;
  while (quiet_looks_ < looks_to_settle && findings.violations.empty() &&
         timeline_.ticks() < time_to_settle) {
    timeline_.run_next();
  }
  if (!findings.violations.empty()) return;
  for (SiteHost& host : sites) host.check_journal();
  for (const JobTruth* job : jobs_) {
    findings.require(Promise::true_state, job->id, job->final_at || job->forgotten_by_ledger,
                     "has no final state");
  }
  findings.require(Promise::true_state, quiet_looks_ >= looks_to_settle,
                   "Slurm or the daemon never ran out of work");
  if (!findings.violations.empty()) return;
  Takings takings;
  for (SiteHost& host : sites) check_promises(host.world, *ledger_.books, host.audit(), takings);
  check_books(findings, *ledger_.books, takings);
}

void Scenario::look_at_market() {
  timeline_.after(Seconds{1}, [this] { look_at_market(); });
  for (SiteHost& host : sites) {
    if (timeline_.chance(3)) host.slurm.submit_local_job();
    check_site_limits(host.world, host.site.config, host.slurm.load());
  }
  if (timeline_.ledger_down) return;
  if (++looks_ % looks_per_sweep == 0) {
    for (const auto& closed : ledger_.books->sweep().value_or(std::vector<ledger::Closed>{})) {
      timeline_.note("jobs closed by the ledger", closed.job);
      for (JobTruth* job : jobs_) {
        if (job->id == closed.job) job->closed_by_ledger = timeline_.now();
      }
    }
    for (SiteHost& host : sites) check_offer_shows_dead_slurm(host.world, *ledger_.books);
  }
  for (const std::string& id : std::exchange(ledger_.changed_jobs, {})) {
    if (const auto shown = ledger_.books->job(admin, id)) take_change(*shown);
  }
  quiet_looks_ = is_quiet() ? quiet_looks_ + 1 : 0;
}

void Scenario::take_change(const ledger::Job& shown) {
  World& world = std::ranges::find_if(sites, [&](const SiteHost& host) {
                   return host.world.site == shown.site;
                 })->world;
  JobTruth& job = world.jobs.at(shown.request);
  // A restored ledger had closed it at its first site, and takes it back as a job of its own.
  if (shown.id != job.id && job.twin != nullptr && job.closed_by_ledger) {
    job.id = shown.id;
    job.final_at.reset();
    job.closed_by_ledger.reset();
    job.twin->twin = nullptr;
    job.twin = nullptr;
  }
  if (std::exchange(job.is_elsewhere, false)) world.note("moves", "job " + job.id);
  if (job.twin != nullptr) job.twin->is_elsewhere = true;
  if (job.forgotten_by_ledger) world.note("jobs handed back", job.id);
  job.at_each_site([](JobTruth& each) { each.forgotten_by_ledger = false; });
  check_escrow(world, job, shown);
  if (job.final_at) return check_stays_final(world, job, shown);
  if (!is_final(shown.status.state)) return;
  world.note("final states", fmt::format("job {} {}", job.id, name_of(shown.status.state)));
  job.at_each_site([&](JobTruth& each) {
    each.final_at = world.ticks();
    each.final_state = shown.status.state;
    each.final_cost = shown.cost.value_or(Money{});
  });
}

bool Scenario::is_quiet() {
  const auto is_open = [](const JobTruth* job) {
    return !job->final_at && !job->forgotten_by_ledger;
  };
  return !timeline_.troubled && !restoring_ && jobs_to_post_ == 0 && !timeline_.ledger_lossy &&
         !ledger_full_ && std::ranges::none_of(jobs_, is_open) &&
         std::ranges::all_of(sites, &SiteHost::is_quiet);
}

}  // namespace spillway::sim
