// The site keeps to its limits, offers only what it can sell, and lets no job past the market.
#include <ranges>

#include "tests/sim/checks/review.hpp"

namespace spillway::sim {
namespace {

using Load = std::map<const JobTruth*, Allocation>;

bool is_within(const Config& config, const Load& load) {
  std::int64_t tasks = 0;
  std::map<std::string, std::int64_t> cpus;
  for (const auto& [job, allocation] : load) {
    tasks += allocation.nodes;
    cpus[job->tenant] += allocation.cpus;
  }
  const Amounts& most = config.limits.overall.amounts;
  return std::ssize(load) <= most.at(resource::jobs) && tasks <= most.at(resource::tasks) &&
         std::ranges::all_of(cpus, [&](const auto& used) {
           return used.second <= config.tenants.at(used.first).limits.amounts.at(resource::cpus);
         });
}

// Why Slurm may have more of the job than the daemon let in.
std::optional<KnownLimit> cause_of_revival(const World& world, const JobTruth& job) {
  for (const TaskTruth& task : std::views::values(job.tasks)) {
    if (task.requeued_after_end) return KnownLimit::requeued_after_end;
    if (task.landed_late) return KnownLimit::late_submit;
    if (!task.rollbacks.empty()) return KnownLimit::rolled_back;
  }
  if (job.lost_by_journal.meets(job.posted_at, world.now())) return KnownLimit::journal_lost;
  return std::nullopt;
}

}  // namespace

void check_site_limits(World& world, const Config& config, const Load& load) {
  if (is_within(config, load)) return;
  Load rest = load;
  for (const JobTruth& job : std::views::values(world.jobs)) {
    const auto cause = rest.contains(&job) ? cause_of_revival(world, job) : std::nullopt;
    if (!cause) continue;
    world.findings.require(Promise::signed_work, job.id, false, {}, {{*cause, true}});
    rest.erase(&job);
    if (is_within(config, rest)) return;
  }
  world.findings.require(Promise::signed_work, false,
                         "Slurm has more jobs, tasks or CPUs than the site's limits allow");
}

void check_offer(World& world, const Offering& offering) {
  const Partition& partition = offering.partitions.at(0);
  const auto is_unpriced = [](const NodeShape& shape) { return shape.gpus.contains(unpriced_gpu); };
  world.findings.require(Promise::one_charge, std::ranges::none_of(partition.shapes, is_unpriced),
                         "a GPU that has no price is on offer");
  world.findings.require(Promise::one_charge,
                         partition.preemptible ==
                             (world.slurm.preempts || world.slurm.policy == LocalJobsPolicy::yield),
                         "the offer and Slurm differ on preemption");
}

void check_offer_shows_dead_slurm(World& world, ledger::Books& books) {
  // An idle daemon's look, its patience, and its pause after trouble with the ledger.
  constexpr Seconds enough{30};
  const Timestamp since = world.now() - enough;
  const auto is_troubled = [&](const Trouble* each) {
    return each->times().meets(since, world.now());
  };
  if (world.controller_down.lasted() < enough ||
      std::ranges::any_of(
          std::array<const Trouble*, 5>{&world.daemon_down, &world.journal_full, &world.ledger_down,
                                        &world.ledger_lossy, &world.ledger_full},
          is_troubled)) {
    return;
  }
  const auto offers = books.offers("").value();
  for (const ledger::Offer& offer : offers.items) {
    if (offer.offering.site != world.site) continue;
    world.findings.require(Promise::true_state, !offer.offering.trouble.empty(),
                           "the offer does not say that the site's Slurm is dead");
  }
}

void check_smuggled(Review& review, const std::vector<AuditEntry>& audit) {
  const World& world = review.world;
  std::map<std::string, std::int64_t> intrusions;
  for (const AuditEntry& entry : audit)
    intrusions[entry.tenant] += entry.event == "intrusion" ? 1 : 0;
  std::map<std::string, std::int64_t> unexplained = intrusions;
  for (const SmuggledJob& smuggled : review.world.smuggled) {
    const JobTruth& parent = *smuggled.parent;
    --unexplained[parent.tenant];
    const Cause is_lost{KnownLimit::journal_lost,
                        parent.lost_by_journal.meets(parent.posted_at, review.world.now())};
    review.findings.require(
        Promise::signed_work, parent.id,
        smuggled.gone_at <= review.blind.after_clear(smuggled.submitted, review.lag + idle_look),
        "smuggled in a job that was left to run", {is_lost});
    // A daemon that starts searches accounting.
    const bool is_searched_for =
        smuggled.is_accounted &&
        world.daemon_down.times().covers(smuggled.submitted, smuggled.gone_at.value()) &&
        !world.accounting_down.times().meets(smuggled.submitted, world.now());
    const bool left_a_trace =
        is_searched_for || std::ranges::any_of(smuggled.showings, [&](Timestamp at) {
          return review.was_kept(parent, at);
        });
    review.findings.require(Promise::signed_work, parent.id,
                            !left_a_trace || intrusions[parent.tenant] > 0,
                            "smuggled in a job that was not audited", {is_lost});
  }
  for (const auto& [tenant, count] : unexplained)
    review.findings.require(Promise::signed_work, count <= 0,
                            "a job of ours was taken for an intruder");
}

}  // namespace spillway::sim
