// What tenants do: they post jobs, hold and cancel them, and hand their key over.
#include <fmt/core.h>

#include "core/crypto/handover.hpp"
#include "core/request/quote.hpp"
#include "tests/sim/checks/checks.hpp"
#include "tests/sim/scenario.hpp"

namespace spillway::sim {

void Scenario::plan_jobs() {
  jobs_to_post_ = world_.pick(3, 9);
  for (std::int64_t job = 0; job < jobs_to_post_; ++job)
    world_.after(world_.seconds(0, 60), [this] { post_job(); });
  if (world_.chance(15)) handover_at_ = world_.seconds(1, 50);
}

JobTruth Scenario::pick_job() {
  JobTruth job{
      .tenant = tenants.at(world_.chance(4) ? 2 : static_cast<std::size_t>(world_.pick(0, 1))),
      .posted_at = world_.now(),
      .duration = world_.chance(60) ? world_.seconds(0, 6) : world_.seconds(6, 80),
      .exit_code = world_.chance(75) ? 0 : world_.pick(1, 3),
      .script = world_.chance(92) ? Script::honest : static_cast<Script>(world_.pick(1, 3)),
      .refused_by_slurm = world_.chance(3),
      .unstartable = world_.chance(2)};
  if (world_.slurm.over_time > Seconds{} && world_.chance(10)) job.duration = Seconds{110};
  if (world_.chance(3) || job.script == Script::poses_as_wrapper)
    job.exit_code = world_.pick(exit_claim_lost, exit_claim_unwritable);
  return job;
}

JobSpec Scenario::pick_spec(const std::string& tenant) {
  JobSpec spec{.name = "job",
               .script = {"#!/bin/sh\n"},
               .resources = {.cpus_per_task = world_.pick(1, 4),
                             .minutes = world_.chance(50) ? 1 : world_.pick(2, 3)},
               .requeue = world_.chance(30)};
  if (world_.slurm.has_gpus && world_.chance(50)) spec.resources.gpus = Gpus{};
  if (world_.chance(25)) spec.array = Array{fmt::format("1-{}", world_.pick(2, 4))};
  if (world_.chance(10)) spec.inputs = Inputs{{sha256_hex("one"), sha256_hex("two")}};
  spec.conditions.held = world_.chance(5);
  for (const auto& [digest, earlier] : world_.jobs) {
    if (earlier.tenant != tenant || earlier.forgotten_by_ledger || !world_.chance(10)) continue;
    world_.note("dependencies", "on job " + earlier.id);
    const auto kind = spec.array ? After::own_tasks_success : static_cast<After>(world_.pick(0, 3));
    spec.conditions.dependencies.push_back({kind, earlier.id, digest});
  }
  return spec;
}

// The handover is announced each time, since a restored ledger may have forgotten it.
const SecretKey& Scenario::present_key(const std::string& tenant) {
  if (tenant != "acme" || world_.ticks() < handover_at_) return key_of(tenant);
  const SecretKey& next = key_of("acme-next");
  world_.note("requests signed after a key's handover");
  for (auto& [digest, job] : world_.jobs)
    job.has_retired_key = job.tenant == tenant && job.posted_at <= world_.time_at(handover_at_);
  ledger_.books
      ->hand_over(sign_handover(key_of(tenant), next.public_key(), world_.time_at(handover_at_)))
      .value();
  return next;
}

void Scenario::post_job() {
  const bool refuses = world_.ledger_down || ledger_full_;
  const auto offers = refuses ? ledger::Page<ledger::Offer>{} : ledger_.books->offers("").value();
  if (offers.items.empty()) return world_.after(Seconds{2}, [this] { post_job(); });
  const Offering& offering = offers.items.front().offering;
  check_offer(world_, offering);

  JobTruth job = pick_job();
  const Quote quoted = quote(pick_spec(job.tenant), offering).value();
  job.request = {.ledger = ledger_.books->id(),
                 .site = site_name,
                 .tenant = job.tenant,
                 .request_id = world_.token(),
                 .expires_at = ledger_.clock.now() + (world_.chance(8) ? Seconds{world_.pick(1, 30)}
                                                                       : std::chrono::days{7}),
                 .spec = quoted.spec,
                 .prices = quoted.prices,
                 .currency = ledger_.books->currency(),
                 .ceiling = quoted.ceiling};
  job.request.preemptible = quoted.preemptible;
  const std::string signed_request = sign_request(job.request, present_key(job.tenant));
  const auto posted = ledger_.books->post(job.tenant, signed_request);
  if (!posted) {  // The site counts as vanished.
    world_.findings.require(Promise::true_state, posted.error().reason == Reason::not_offered,
                            posted.error().cause);
    return world_.after(Seconds{5}, [this] { post_job(); });
  }
  job.id = posted->id;
  for (const auto& [digest, other] : world_.jobs)
    world_.findings.require(Promise::true_state, other.id != job.id, "one id names two jobs");
  for (const TaskIndex index : tasks_of(job.request.spec)) job.tasks[index];
  world_.note("jobs", job.id);
  --jobs_to_post_;
  plan_wishes(world_.jobs.emplace(digest_of(signed_request), std::move(job)).first->second);
}

void Scenario::plan_wishes(JobTruth& job) {
  const auto soon = [&] { return world_.millis(0, world_.chance(50) ? 1500 : 30'000); };
  const auto reachable = [this, &job] { return !world_.ledger_down && !job.forgotten_by_ledger; };
  if (world_.chance(15)) world_.after(soon(), [this, &job] { cancel_job(job); });
  if (job.request.spec.array && world_.chance(20)) {
    world_.after(soon(), [=, this, &job] {
      if (!reachable() || !ledger_.books->cancel_task(job.tenant, job.id, 2)) return;
      world_.note("cancels of one task", "job " + job.id);
      job.tasks.at(2).cancelled_at = world_.now();
    });
  }
  const bool holds_later = !job.request.spec.conditions.held && world_.chance(8);
  if (holds_later) {
    world_.after(soon(), [=, this, &job] {
      if (!reachable() || !ledger_.books->set_hold(job.tenant, job.id, true)) return;
      world_.note("holds", "job " + job.id);
      job.held_at = world_.now();
    });
  }
  if (holds_later || job.request.spec.conditions.held)
    world_.after(world_.seconds(31, 60), [this, &job] { release_job(job); });
}

void Scenario::cancel_job(JobTruth& job) {
  if (world_.ledger_down || job.forgotten_by_ledger || job.cancelled_at) return;
  const bool was_final = is_final(ledger_.books->job(admin, job.id).value().status.state);
  const auto cancelled = ledger_.books->cancel(job.tenant, job.id);
  if (was_final || !cancelled) return;
  world_.note("cancels", "job " + job.id);
  job.cancelled_at = world_.now();
  if (is_final(cancelled->status.state)) job.closed_by_ledger = world_.now();
}

void Scenario::cancel_unstarted_job() {
  for (auto& [digest, job] : world_.jobs) {
    if (!job.final_at && job.tasks.begin()->second.submits.empty()) return cancel_job(job);
  }
}

// It goes on to the job's end, since a restored ledger may have forgotten the release.
void Scenario::release_job(JobTruth& job) {
  world_.after(Seconds{20}, [this, &job] { release_job(job); });
  if (world_.ledger_down || job.forgotten_by_ledger || job.final_at) return;
  if (ledger_.books->set_hold(job.tenant, job.id, false) && !job.released_at)
    job.released_at = world_.ticks();
}

}  // namespace spillway::sim
