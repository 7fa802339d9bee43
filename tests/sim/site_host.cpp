#include "tests/sim/site_host.hpp"

#include "daemon/journal/schema.hpp"
#include "tests/sim/databases.hpp"

namespace spillway::sim {
namespace {

constexpr std::int64_t highest_nice = 2'147'483'645;

// It says nothing of preemption, and has no price for one type of GPU.
Site make_site(const World& world) {
  Site site{.key = key_of(world.site)};
  Config& config = site.config;
  config.site.name = world.site;
  config.site.local_jobs = world.slurm.policy;
  config.site.grace = world.slurm.grace;
  config.limits = {{{{resource::jobs, world.pick(1, 8)}, {resource::tasks, world.pick(2, 12)}}},
                   Seconds{20}};
  config.metering.interval = Seconds{world.pick(5, 60)};
  config.metering.lost_after = Seconds{20};
  Prices& prices = config.partitions["batch"].prices;
  prices = {.cpu_hour = {world.pick(1, 5'000'000)}, .memory_gib_hour = {world.pick(0, 9999)}};
  if (world.slurm.has_gpus) prices.gpu_hour = {{priced_gpu, {world.pick(1, 5'000'000)}}};
  if (world.chance(15)) config.classes["urgent"] = {.nice = -5, .is_default = true};
  for (const std::string tenant : {"acme", "bolt"}) {
    config.tenants[tenant].user = "user-" + tenant;
    config.tenants[tenant].weight = world.pick(1, 3);
    config.tenants[tenant].limits.amounts[resource::cpus] = world.pick(4, 24);
    site.tenant_keys.emplace(tenant, key_of(tenant).public_key());
  }
  return site;
}

}  // namespace

SiteHost::SiteHost(Timeline& timeline, std::string name, LedgerHost& ledger)
    : world(timeline, std::move(name)),
      site(make_site(world)),
      journal(new_database(journal_schema)),
      ports_(world, slurm, folders, ledger, [this] { wake_daemon(world.millis(0, 10)); }) {
  for (const auto& [label, each] : site.config.classes) slurm.nice_sold = each.nice;
  if (world.slurm.policy != LocalJobsPolicy::equal) slurm.nice_sold = highest_nice;
}

bool SiteHost::is_quiet() {
  if (!engine_ || !slurm.is_up() || world.controller_frozen || world.workspace_hung ||
      journal_full || slurm.has_tenants_jobs())
    return false;
  const SiteStatus status = engine_->status().value();
  return status.jobs.active + status.jobs.waiting + status.markets.front().unsent == 0 &&
         status.markets.front().connected;
}

// A daemon that has signed a second record under a seq sends nothing more.
void SiteHost::check_journal() {
  for (const auto& [seq, sent] : world.records_sent) {
    world.findings.require(Promise::verifiable_usage,
                           journal.record("ledger", seq).value_or(sent) == sent,
                           "the journal has another record under a seq that was sent");
  }
}

std::vector<AuditEntry> SiteHost::audit() {
  return journal
      .read([&] { return Result<std::vector<AuditEntry>>{journal.audit_after(0, INT32_MAX)}; })
      .value();
}

void SiteHost::start_daemon() {
  if (engine_ || world.daemon_down) return;
  auto started = Engine::start(site, {.clock = clock,
                                      .journal = journal,
                                      .scheduler = ports_,
                                      .workspace = ports_,
                                      .markets = {{"ledger", &ports_}},
                                      .random_token = [this] { return world.timeline.token(); }});
  // Setting a damaged row aside takes a write.
  if (!started && journal_full) return kill_daemon(Seconds{5});
  engine_ = std::move(started).value();
  wake_daemon({});
}

void SiteHost::wake_daemon(Millis delay) {
  const Ticks at = world.ticks() + delay;
  if (at >= wake_at_) return;
  wake_at_ = at;
  world.after(delay, [this, at] {
    if (wake_at_ != at) return;
    wake_at_ = Ticks::max();
    if (engine_) step_daemon();
  });
}

void SiteHost::step_daemon() {
  wake_daemon(std::max(engine_->step(), Millis{1}));
  if (!die_at_command_ || ports_.commands() < *die_at_command_) return;
  // Between a commit and its effect.
  die_at_command_.reset();
  kill_daemon(world.seconds(0, 15));
}

void SiteHost::kill_daemon(Millis downtime) {
  world.note("daemon kills", std::to_string(downtime.count()));
  ports_.drop_replies();
  engine_.reset();
  world.daemon_down.begin(downtime);
  world.after(downtime, [this] { start_daemon(); });
}

}  // namespace spillway::sim
