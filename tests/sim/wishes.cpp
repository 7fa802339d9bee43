// What tenants ask beyond running a job: order, inputs, holds and cancels.
#include "tests/sim/scenario.hpp"

namespace spillway::sim {

void Scenario::add_conditions(JobSpec& spec, const std::string& tenant) {
  if (world_.chance(10)) spec.inputs = Inputs{{sha256_hex("one"), sha256_hex("two")}};
  spec.conditions.held = world_.chance(5);
  for (const auto& [digest, earlier] : world_.jobs) {
    if (earlier.tenant != tenant || earlier.forgotten_by_ledger || !world_.chance(10)) continue;
    world_.note("dependencies");
    const auto kind = spec.array ? After::own_tasks_success : static_cast<After>(world_.pick(0, 3));
    spec.conditions.dependencies.push_back({kind, earlier.id, digest});
  }
}

void Scenario::plan_wishes(const Digest& digest) {
  JobTruth& job = world_.jobs.at(digest);
  const auto soon = [&] { return world_.millis(0, world_.chance(50) ? 1500 : 30'000); };
  const auto reachable = [this, &job] { return !ledger_.down && !job.forgotten_by_ledger; };
  if (world_.chance(15)) world_.after(soon(), [=, this] { cancel_job(digest); });
  if (job.request.spec.array && world_.chance(20)) {
    world_.after(soon(), [=, this, &job] {
      if (!reachable()) return;
      world_.note("cancels of one task", job.id);
      job.cancelled_tasks.insert(2);
      if (ledger_.books->cancel_task(job.tenant, job.id, 2))
        job.tasks[2].cancelled_at = world_.now();
    });
  }
  const bool holds_later = !job.request.spec.conditions.held && world_.chance(8);
  if (holds_later) {
    world_.after(soon(), [=, this, &job] {
      if (reachable()) std::ignore = ledger_.books->set_hold(job.tenant, job.id, true);
    });
  }
  if (holds_later || job.request.spec.conditions.held) {
    world_.after(world_.seconds(31, 60), [=, this] { release_job(digest); });
  }
}

void Scenario::cancel_job(const Digest& digest) {
  JobTruth& job = world_.jobs.at(digest);
  if (ledger_.down || job.forgotten_by_ledger) return;
  world_.note("cancels", job.id);
  job.may_be_cancelled = true;
  if (ledger_.books->cancel(job.tenant, job.id)) job.cancelled_at = world_.now();
}

// It goes on to the job's end, since a restored ledger may have forgotten the release.
void Scenario::release_job(const Digest& digest) {
  JobTruth& job = world_.jobs.at(digest);
  world_.after(Seconds{20}, [=, this] { release_job(digest); });
  if (ledger_.down || job.forgotten_by_ledger || job.final_at) return;
  if (!job.released_at) job.released_at = world_.ticks();
  std::ignore = ledger_.books->set_hold(job.tenant, job.id, false);
}

}  // namespace spillway::sim
