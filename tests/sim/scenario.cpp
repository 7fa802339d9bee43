#include "tests/sim/scenario.hpp"

#include <fmt/core.h>

#include "daemon/journal/schema.hpp"
#include "tests/sim/checks/checks.hpp"
#include "tests/sim/databases.hpp"

namespace spillway::sim {
namespace {

constexpr std::chrono::hours time_to_settle{2};
constexpr std::int64_t looks_to_settle = 7;  // Time for the logs.
constexpr std::int64_t highest_nice = 2'147'483'645;
constexpr std::int64_t looks_per_sweep = 3;

// It says nothing of preemption, and has no price for one type of GPU.
Site make_site(World& world) {
  Site site{.key = key_of(site_name)};
  Config& config = site.config;
  config.site.name = site_name;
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

Scenario::Scenario(World& world)
    : world_(world),
      folders_(world),
      slurm_(world, folders_),
      ledger_(world),
      ports_(world, slurm_, folders_, ledger_, [this] { wake_daemon(world_.millis(0, 10)); }),
      clock_(world),
      site_(make_site(world)),
      journal_(new_database(journal_schema)) {}

void Scenario::run() {
  for (const auto& [name, each] : site_.config.classes) slurm_.nice_sold = each.nice;
  if (world_.slurm.policy != LocalJobsPolicy::equal) slurm_.nice_sold = highest_nice;
  start_daemon();
  plan_jobs();
  plan_faults();
  look_at_market();

  Findings& findings = world_.findings;
  while (quiet_looks_ < looks_to_settle && findings.violations.empty() &&
         world_.ticks() < time_to_settle) {
    world_.run_next();
  }
  if (!findings.violations.empty()) return;
  // A daemon that has signed a second record under a seq sends nothing more.
  for (const auto& [seq, sent] : ledger_.records_sent) {
    findings.require(Promise::verifiable_usage,
                     journal_.record("ledger", seq).value_or(sent) == sent,
                     "the journal has another record under a seq that was sent");
  }
  for (const auto& [digest, job] : world_.jobs) {
    findings.require(Promise::true_state, job.id, job.final_at || job.forgotten_by_ledger,
                     "has no final state");
  }
  findings.require(Promise::true_state, quiet_looks_ >= looks_to_settle,
                   "Slurm or the daemon never ran out of work");
  if (!findings.violations.empty()) return;
  const auto audit = journal_.read(
      [&] { return Result<std::vector<AuditEntry>>{journal_.audit_after(0, INT32_MAX)}; });
  check_promises(world_, *ledger_.books, audit.value());
}

void Scenario::look_at_market() {
  world_.after(Seconds{1}, [this] { look_at_market(); });
  if (world_.chance(3)) slurm_.submit_local_job();
  check_site_limits(world_, site_.config, slurm_.load());
  if (world_.ledger_down) return;
  if (++looks_ % looks_per_sweep == 0) {
    for (const auto& closed : ledger_.books->sweep().value_or(std::vector<ledger::Closed>{})) {
      world_.note("jobs closed by the ledger", closed.job);
      for (auto& [digest, job] : world_.jobs) {
        if (job.id == closed.job) job.closed_by_ledger = world_.now();
      }
    }
    check_offer_shows_dead_slurm(world_, *ledger_.books);
  }
  for (const std::string& id : std::exchange(ledger_.changed_jobs, {})) {
    if (const auto shown = ledger_.books->job(admin, id)) take_change(*shown);
  }
  quiet_looks_ = is_quiet() ? quiet_looks_ + 1 : 0;
}

void Scenario::take_change(const ledger::Job& shown) {
  JobTruth& job = world_.jobs.at(shown.request);
  if (std::exchange(job.forgotten_by_ledger, false)) world_.note("jobs handed back", job.id);
  if (job.final_at) return check_stays_final(world_, job, shown);
  if (!is_final(shown.status.state)) return;
  world_.note("final states", fmt::format("job {} {}", job.id, name_of(shown.status.state)));
  job.final_at = world_.ticks();
  job.final_state = shown.status.state;
  job.final_cost = shown.cost.value_or(Money{});
}

bool Scenario::is_quiet() {
  const auto open = [](const auto& entry) {
    return !entry.second.final_at && !entry.second.forgotten_by_ledger;
  };
  if (world_.troubled || restoring_ || jobs_to_post_ > 0 || !engine_ || !slurm_.is_up() ||
      world_.controller_frozen || world_.workspace_hung || world_.ledger_lossy || ledger_full_ ||
      journal_full_ || slurm_.has_tenants_jobs() || std::ranges::any_of(world_.jobs, open)) {
    return false;
  }
  const SiteStatus status = engine_->status().value();
  return status.jobs.active + status.jobs.waiting + status.markets.front().unsent == 0 &&
         status.markets.front().connected;
}

void Scenario::start_daemon() {
  if (engine_ || world_.daemon_down) return;
  auto started = Engine::start(site_, {.clock = clock_,
                                       .journal = journal_,
                                       .scheduler = ports_,
                                       .workspace = ports_,
                                       .markets = {{"ledger", &ports_}},
                                       .random_token = [this] { return world_.token(); }});
  // Setting a damaged row aside takes a write.
  if (!started && journal_full_) return kill_daemon(Seconds{5});
  engine_ = std::move(started).value();
  wake_daemon({});
}

void Scenario::wake_daemon(Millis delay) {
  const Ticks at = world_.ticks() + delay;
  if (at >= wake_at_) return;
  wake_at_ = at;
  world_.after(delay, [this, at] {
    if (wake_at_ != at) return;
    wake_at_ = Ticks::max();
    if (engine_) step_daemon();
  });
}

void Scenario::step_daemon() {
  wake_daemon(std::max(engine_->step(), Millis{1}));
  if (!die_at_command_ || ports_.commands() < *die_at_command_) return;
  // Between a commit and its effect.
  die_at_command_.reset();
  kill_daemon(world_.seconds(0, 15));
}

void Scenario::kill_daemon(Millis downtime) {
  world_.note("daemon kills", std::to_string(downtime.count()));
  ports_.drop_replies();
  engine_.reset();
  world_.daemon_down.begin(downtime);
  world_.after(downtime, [this] { start_daemon(); });
}

}  // namespace spillway::sim
