// What tenants do: they post jobs, hold and cancel them, and hand their key over.
#include <fmt/core.h>

#include "core/crypto/handover.hpp"
#include "tests/sim/checks/checks.hpp"
#include "tests/sim/scenario.hpp"

namespace spillway::sim {
namespace {

JobTruth pick_job(const World& world) {
  JobTruth job{
      .tenant = tenants.at(world.chance(4) ? 2 : static_cast<std::size_t>(world.pick(0, 1))),
      .posted_at = world.now(),
      .duration = world.chance(60) ? world.seconds(0, 6) : world.seconds(6, 80),
      .exit_code = world.chance(75) ? 0 : world.pick(1, 3),
      .script = world.chance(92) ? Script::honest : static_cast<Script>(world.pick(1, 3)),
      .refused_by_slurm = world.chance(3),
      .unstartable = world.chance(2)};
  if (world.slurm.over_time > Seconds{} && world.chance(10)) job.duration = Seconds{110};
  if (world.chance(3) || job.script == Script::poses_as_wrapper)
    job.exit_code = world.pick(exit_claim_lost, exit_claim_unwritable);
  return job;
}

JobSpec pick_spec(const World& world, const std::string& tenant) {
  JobSpec spec{.name = "job",
               .script = {"#!/bin/sh\n"},
               .resources = {.cpus_per_task = world.pick(1, 4),
                             .minutes = world.chance(50) ? 1 : world.pick(2, 3)},
               .requeue = world.chance(30)};
  if (world.slurm.has_gpus && world.chance(50)) spec.resources.gpus = Gpus{};
  if (world.chance(25)) spec.array = Array{fmt::format("1-{}", world.pick(2, 4))};
  if (world.chance(10)) spec.inputs = Inputs{{sha256_hex("one"), sha256_hex("two")}};
  spec.conditions.held = world.chance(5);
  for (const auto& [digest, earlier] : world.jobs) {
    if (earlier.tenant != tenant || earlier.forgotten_by_ledger || earlier.is_elsewhere ||
        !world.chance(10))
      continue;
    world.note("dependencies", "on job " + earlier.id);
    const auto kind = spec.array ? After::own_tasks_success : static_cast<After>(world.pick(0, 3));
    spec.conditions.dependencies.push_back({kind, earlier.id, digest});
  }
  return spec;
}

JobSpec with_cost_bound(const World& world, JobSpec spec, const Offering& offering) {
  if (!spec.array || !world.chance(35)) return spec;
  const Money full_run = quote(spec, offering).value().task_ceiling;
  spec.max_cost = {full_run.micros +
                   world.pick(0, full_run.micros * (world.chance(50) ? 2 : 20) / 10)};
  world.note("arrays with a cost bound");
  return spec;
}

}  // namespace

void Scenario::plan_jobs() {
  jobs_to_post_ = timeline_.pick(3, 9);
  for (std::int64_t job = 0; job < jobs_to_post_; ++job)
    timeline_.after(timeline_.seconds(0, 60), [this] { post_job(); });
  if (timeline_.chance(15)) handover_at_ = timeline_.seconds(1, 50);
}

// The handover is announced each time, since a restored ledger may have forgotten it.
const SecretKey& Scenario::present_key(const std::string& tenant) {
  if (tenant != "acme" || timeline_.ticks() < handover_at_) return key_of(tenant);
  const SecretKey& next = key_of("acme-next");
  timeline_.note("requests signed after a key's handover");
  for (JobTruth* job : jobs_)
    job->has_retired_key =
        job->tenant == tenant && job->posted_at <= timeline_.time_at(handover_at_);
  ledger_.books
      ->hand_over(sign_handover(key_of(tenant), next.public_key(), timeline_.time_at(handover_at_)))
      .value();
  return next;
}

JobRequest Scenario::request_for(const Quote& quoted, const std::string& site,
                                 const std::string& tenant) {
  return {.ledger = ledger_.books->id(),
          .site = site,
          .tenant = tenant,
          .request_id = timeline_.token(),
          .expires_at = ledger_.clock.now() + (timeline_.chance(8) ? Seconds{timeline_.pick(1, 30)}
                                                                   : std::chrono::days{7}),
          .spec = quoted.spec,
          .prices = quoted.prices,
          .preemptible = quoted.preemptible,
          .currency = ledger_.books->currency(),
          .ceiling = quoted.ceiling};
}

JobTruth& Scenario::add_truth(World& world, JobTruth job, JobRequest request,
                              const std::string& text) {
  job.request = std::move(request);
  for (const TaskIndex index : tasks_of(job.request.spec)) job.tasks[index];
  return *jobs_.emplace_back(&world.jobs.emplace(digest_of(text), std::move(job)).first->second);
}

void Scenario::post_job() {
  const bool refuses = timeline_.ledger_down || ledger_full_;
  const auto offers = refuses ? ledger::Page<ledger::Offer>{} : ledger_.books->offers("").value();
  if (offers.items.size() < sites.size())
    return timeline_.after(Seconds{2}, [this] { post_job(); });
  const auto offering_at = [&](const World& site) {
    return offers.items.at(site.site == offers.items.front().offering.site ? 0 : 1).offering;
  };
  World& here = any_site().world;
  World& there = &here == &sites.front().world ? sites.back().world : sites.front().world;
  check_offer(here, offering_at(here));

  JobTruth job = pick_job(here);
  JobSpec spec = with_cost_bound(here, pick_spec(here, job.tenant), offering_at(here));
  if (jobs_.size() % 4 == 3 && !spec.max_cost) spec.runs = 3;  // It can outlast a requeue.
  const Quote quoted = quote(spec, offering_at(here)).value();
  job.full_run = quoted.task_ceiling;
  JobRequest request = request_for(quoted, here.site, job.tenant);
  const auto other = quote(spec, offering_at(there));
  const bool moves = &there != &here && other && check_movable(spec) && timeline_.chance(70);
  if (moves) {
    request.move = Move{Seconds{timeline_.pick(1, timeline_.chance(60) ? 4 : 40)}};
    request.ceiling = std::max(request.ceiling, other->ceiling);
  }
  const SecretKey& key = present_key(job.tenant);
  ledger::Posting posting{sign_request(request, key)};
  JobRequest next = request;
  if (moves) {
    std::tie(next.site, next.spec, next.prices, next.preemptible) =
        std::tie(there.site, other->spec, other->prices, other->preemptible);
    next.move = {request.move->after, 1, digest_of(posting.signed_request)};
    posting.moves = {sign_request(next, key)};
  }
  const auto posted =
      ledger_.books->post(job.tenant, ledger::OpenedPosting{posting, key.public_key()});
  if (!posted) {  // The site counts as vanished, or a job that it depends on is leaving.
    const bool is_leaving = &there != &here && !spec.conditions.dependencies.empty();
    timeline_.findings.require(Promise::true_state,
                               posted.error().reason == Reason::not_offered || is_leaving,
                               posted.error().cause);
    return timeline_.after(Seconds{5}, [this] { post_job(); });
  }
  job.id = posted->id;
  for (const JobTruth* earlier : jobs_)
    timeline_.findings.require(Promise::true_state, earlier->id != job.id, "one id names two jobs");
  here.note(moves ? "jobs that may move" : "jobs", job.id);
  --jobs_to_post_;
  JobTruth& first = add_truth(here, job, std::move(request), posting.signed_request);
  if (moves) {
    job.twin = &first;
    job.full_run = other->task_ceiling;
    job.is_elsewhere = true;
    first.twin = &add_truth(there, std::move(job), std::move(next), posting.moves.front());
  }
  plan_wishes(first);
  plan_amendments(first);
}

void Scenario::plan_wishes(JobTruth& job) {
  const auto soon = [&] { return timeline_.millis(0, timeline_.chance(50) ? 1500 : 30'000); };
  const auto reachable = [this, &job] {
    return !timeline_.ledger_down && !job.forgotten_by_ledger;
  };
  if (timeline_.chance(15)) timeline_.after(soon(), [this, &job] { cancel_job(job); });
  if (job.request.spec.array && timeline_.chance(20)) {
    timeline_.after(soon(), [=, this, &job] {
      if (!reachable() || !ledger_.books->cancel_task(job.tenant, job.id, 2)) return;
      timeline_.note("cancels of one task", "job " + job.id);
      job.at_each_site([this](JobTruth& each) { each.tasks.at(2).cancelled_at = timeline_.now(); });
    });
  }
  const bool holds_later = !job.request.spec.conditions.held && timeline_.chance(8);
  if (holds_later) {
    timeline_.after(soon(), [=, this, &job] {
      if (!reachable() || !ledger_.books->set_hold(job.tenant, job.id, true)) return;
      timeline_.note("holds", "job " + job.id);
      job.at_each_site([this](JobTruth& each) { each.held_at = timeline_.now(); });
    });
  }
  if (holds_later || job.request.spec.conditions.held)
    timeline_.after(timeline_.seconds(31, 60), [this, &job] { release_job(job); });
}

void Scenario::cancel_job(JobTruth& job) {
  if (timeline_.ledger_down || job.forgotten_by_ledger || job.cancelled_at) return;
  const bool was_final = is_final(ledger_.books->job(admin, job.id).value().status.state);
  const auto cancelled = ledger_.books->cancel(job.tenant, job.id);
  if (was_final || !cancelled) return;
  timeline_.note("cancels", "job " + job.id);
  job.at_each_site([&](JobTruth& each) {
    each.cancelled_at = timeline_.now();
    if (is_final(cancelled->status.state)) each.closed_by_ledger = timeline_.now();
  });
}

void Scenario::cancel_unstarted_job(World& world) {
  for (auto& [digest, job] : world.jobs) {
    if (!job.final_at && job.tasks.begin()->second.submits.empty()) return cancel_job(job);
  }
}

// It goes on to the job's end, since a restored ledger may have forgotten the release.
void Scenario::release_job(JobTruth& job) {
  timeline_.after(Seconds{20}, [this, &job] { release_job(job); });
  if (timeline_.ledger_down || job.forgotten_by_ledger || job.final_at) return;
  if (ledger_.books->set_hold(job.tenant, job.id, false) && !job.released_at)
    job.at_each_site([this](JobTruth& each) { each.released_at = timeline_.ticks(); });
}

}  // namespace spillway::sim
