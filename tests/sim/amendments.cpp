// Tenants change their jobs, and a controller likes to die just then.
#include <fmt/core.h>

#include "core/request/amendment.hpp"
#include "tests/sim/scenario.hpp"

namespace spillway::sim {

void Scenario::plan_amendments(JobTruth& job) {
  if (job.twin != nullptr || job.request.spec.max_cost || !timeline_.chance(25)) return;
  for (std::int64_t left = timeline_.pick(1, 2); left > 0; --left) {
    timeline_.after(timeline_.millis(0, timeline_.chance(50) ? 3000 : 50'000),
                    [this, &job] { amend_job(job); });
  }
}

void Scenario::amend_job(JobTruth& job) {
  if (timeline_.ledger_down || ledger_full_ || job.forgotten_by_ledger || job.final_at) return;
  const auto shown = ledger_.books->job(admin, job.id).value();
  SiteHost& host = *std::ranges::find_if(
      sites, [&](const SiteHost& each) { return each.world.site == shown.site; });
  const auto offers = ledger_.books->offers("").value().items;
  const auto offer = std::ranges::find_if(
      offers, [&](const ledger::Offer& each) { return each.offering.site == shown.site; });
  if (offer == offers.end()) return;

  JobRequest after = job.request;
  after.spec.resources = shown.resources;
  Resources& asked = after.spec.resources;
  // Few jobs are in Slurm's queue for long, so those mostly get the change that is made there.
  const bool is_in_place = shown.status.state == JobState::pending && timeline_.chance(60);
  std::int64_t kind = 0;
  if (!shown.status.started_at) kind = is_in_place ? 2 : timeline_.pick(0, 3);
  if (kind <= 1) *asked.minutes += 1;
  if (kind == 2) asked.memory = Memory{asked.memory->mib + 50};
  if (kind == 3) asked.cpus_per_task = timeline_.pick(1, 4);
  if (after.spec.array) after.spec.array->throttle = timeline_.pick(0, 3);
  const auto quoted = quote(after.spec, offer->offering);
  if (!quoted) return;
  after.ceiling = quoted->ceiling;
  Amendment terms = terms_of(after);
  terms.request = shown.request;
  terms.number = shown.amendment.value_or(ledger::AmendmentState{}).number + 1;
  terms.expires_at = ledger_.clock.now() + (timeline_.chance(10) ? Seconds{5} : Seconds{3600});
  const SecretKey& key = present_key(job.tenant);
  const std::string text = sign_amendment(terms, key);
  const ledger::Party tenant{.name = job.tenant, .key = key.public_key()};
  if (!ledger_.books->amend(tenant, job.id, text)) return;
  job.amendments[text] = {.full_run = quoted->task_ceiling, .has_new_key = job.has_retired_key};
  host.world.note("amendments",
                  fmt::format("job {} number {} kind {}", job.id, terms.number, kind));
  if (!timeline_.troubled || !timeline_.chance(kind == 2 && is_in_place ? 70 : 15)) return;
  timeline_.after(timeline_.millis(200, 3000), [this, &host] {
    if (timeline_.troubled && host.slurm.is_up())
      host.slurm.kill_controller(timeline_.seconds(1, 5));
  });
}

}  // namespace spillway::sim
