#include "tests/sim/scenario.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/request/quote.hpp"
#include "daemon/journal/schema.hpp"

namespace spillway::sim {
namespace {

constexpr Seconds trouble_time{150};
constexpr std::chrono::hours time_to_settle{2};
const ledger::Party admin{.role = ledger::Role::admin};

const SecretKey& key_of(const std::string& name) {
  static const auto keys = [] {
    std::map<std::string, SecretKey> made;
    for (const char* each : {"admin", "hilltop", "acme", "bolt", "stranger"}) {
      made.emplace(each, SecretKey::from_seed(each));
    }
    return made;
  }();
  return keys.at(name);
}

Site make_site(World& world) {
  Site site{.key = key_of(site_name)};
  Config& config = site.config;
  config.site.name = site_name;
  config.limits = {{{{resource::jobs, world.pick(1, 8)}, {resource::tasks, world.pick(2, 12)}}},
                   Seconds{20}};
  config.metering.interval = Seconds{world.pick(5, 60)};
  config.metering.lost_after = Seconds{20};
  config.partitions["batch"].prices = {.cpu_hour = {world.pick(1, 5'000'000)},
                                       .memory_gib_hour = {world.pick(0, 9999)}};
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

sqlite::Database in_memory(const sqlite::Schema& schema) {
  return sqlite::Database::open(":memory:", schema).value();
}

Scenario::Scenario(World& world)
    : world_(world),
      folders_(world),
      slurm_(world, folders_),
      ledger_(world),
      ports_(world, slurm_, folders_, ledger_, [this] { wake_daemon(world_.millis(0, 10)); }),
      clock_(world),
      site_(make_site(world)),
      journal_(in_memory(journal_schema)),
      daemon_down_(world) {}

void Scenario::run() {
  for (const auto& [name, each] : site_.config.classes) slurm_.nice_sold = each.nice;
  set_up_ledger();
  start_daemon();
  jobs_to_post_ = world_.pick(3, 9);
  for (std::int64_t job = 0; job < jobs_to_post_; ++job) {
    world_.after(world_.seconds(0, 60), [this] { post_job(); });
  }
  // Each seed has its own few kinds of fault, so that rare ones meet each other often.
  for (std::int64_t kinds = world_.pick(0, 6); kinds > 0; --kinds) {
    const std::int64_t kind = world_.pick(0, fault_kinds - 1);
    for (std::int64_t times = world_.pick(1, 5); times > 0; --times) {
      world_.after(world_.seconds(1, world_.chance(70) ? 70 : trouble_time.count()),
                   [this, kind] { inject_fault(kind); });
    }
  }
  world_.after(trouble_time, [this] { world_.troubled = false; });
  look_at_market();

  while (!settled_ && world_.violations.empty() && world_.ticks() < time_to_settle)
    world_.run_next();
  if (!world_.violations.empty()) return;
  world_.require(settled_, "the jobs did not all end, or Slurm or the daemon still has work");
  world_.require(journal_
                     .read([&]() -> Result<bool> {
                       return std::ranges::count(journal_.audit_after(0, INT32_MAX), "intrusion",
                                                 &AuditEntry::event) == 0;
                     })
                     .value(),
                 "a job of ours was taken for an intruder");
  check_promises(world_, ledger_, slurm_, site_);
}

void Scenario::set_up_ledger() {
  ledger_.database = in_memory(ledger::schema());
  ledger_.store.emplace(*ledger_.database);
  site_timeout_ = world_.chance(5) ? Seconds{60} : std::chrono::days{7};
  boot_ledger();
  ledger::Books& books = *ledger_.books;
  books.add_party({ledger::Role::site, site_name, key_of(site_name).public_key()}).value();
  for (const std::string& tenant : tenants) {
    books.add_party({ledger::Role::tenant, tenant, key_of(tenant).public_key()}).value();
    books.credit({tenant, credit_each, "payment-" + tenant}).value();
  }
}

void Scenario::boot_ledger() {
  ledger_.books.reset();
  ledger_.books = ledger::Books::open(*ledger_.store, ledger_.clock,
                                      {.admin_key = key_of("admin").public_key(),
                                       .site_timeout = site_timeout_,
                                       .random_token = [this] { return world_.token(); }})
                      .value();
  ledger_.books->listen(
      {.feed_grew = [this](const std::string&) { ++ledger_.feed_changes; },
       .job_changed = [this](const std::string& job) { changed_jobs_.insert(job); }});
  ++ledger_.feed_changes;
}

void Scenario::post_job() {
  const bool refuses = ledger_.down || ledger_full_;
  const auto offers = refuses ? ledger::Page<ledger::Offer>{} : ledger_.books->offers("").value();
  if (offers.items.empty()) {
    world_.after(Seconds{2}, [this] { post_job(); });
    return;
  }
  JobTruth job{
      .tenant = tenants.at(world_.chance(4) ? 2 : static_cast<std::size_t>(world_.pick(0, 1))),
      .duration = world_.chance(60) ? world_.seconds(0, 6) : world_.seconds(6, 80),
      .exit_code = world_.chance(75) ? 0 : world_.pick(1, 3),
      .erases_claims = world_.chance(2),
      .refused_by_slurm = world_.chance(3),
      .unstartable = world_.chance(2)};
  if (world_.chance(3)) job.exit_code = world_.pick(exit_claim_lost, exit_claim_unwritable);
  JobSpec spec{.name = "job",
               .script = {"#!/bin/sh\n"},
               .resources = {.cpus_per_task = world_.pick(1, 4), .minutes = world_.pick(1, 3)},
               .requeue = world_.chance(30)};
  if (world_.chance(25)) spec.array = Array{fmt::format("1-{}", world_.pick(2, 4))};
  add_conditions(spec, job.tenant);
  const Quote quoted = quote(spec, offers.items.front().offering).value();
  job.may_be_cancelled = world_.chance(8);
  job.request = {
      .ledger = ledger_.books->id(),
      .site = site_name,
      .tenant = job.tenant,
      .request_id = world_.token(),
      .expires_at = ledger_.clock.now() +
                    (job.may_be_cancelled ? Seconds{world_.pick(1, 30)} : std::chrono::days{7}),
      .spec = quoted.spec,
      .prices = quoted.prices,
      .currency = ledger_.books->currency(),
      .ceiling = quoted.ceiling};
  const std::string signed_request = sign_request(job.request, key_of(job.tenant));
  const Digest digest = digest_of(signed_request);
  const auto posted = ledger_.books->post(job.tenant, signed_request);
  if (!posted) {
    world_.require(posted.error().reason == Reason::not_offered, posted.error().cause);
    world_.after(Seconds{5}, [this] { post_job(); });  // The site counts as vanished.
    return;
  }
  job.id = posted->id;
  for (const auto& [earlier, other] : world_.jobs)
    world_.require(other.id != job.id, "one id names two jobs");
  world_.note("jobs",
              fmt::format("{} is {:.8}: {} ms, exit {}{}", job.id, digest, job.duration.count(),
                          job.exit_code, job.erases_claims ? ", erases its claims" : ""));
  world_.jobs.emplace(digest, std::move(job));
  --jobs_to_post_;
  plan_wishes(digest);
}

void Scenario::look_at_market() {
  world_.after(Seconds{1}, [this] { look_at_market(); });
  if (world_.chance(3)) slurm_.submit_local_job();
  if (ledger_.down) return;
  const auto swept =
      world_.chance(30) ? ledger_.books->sweep() : fail(Reason::unavailable, "not due");
  for (const auto& closed : swept.value_or(std::vector<ledger::Closed>{})) {
    world_.note("jobs closed by the ledger", closed.job);
    for (auto& [digest, job] : world_.jobs) job.closed_by_ledger |= job.id == closed.job;
  }
  for (const std::string& id : std::exchange(changed_jobs_, {})) {
    if (const auto found = ledger_.books->job(admin, id)) {
      const ledger::Job& shown = *found;
      JobTruth& job = world_.jobs.at(shown.request);
      if (std::exchange(job.forgotten_by_ledger, false)) world_.note("jobs handed back", job.id);
      const auto summary = fmt::format("{} {}", name_of(shown.status.state),
                                       to_string(shown.cost.value_or(Money{})));
      if (job.final_at) {
        // A refund still reaches a job that the ledger closed, or that ended before its site could
        // read the cancel.
        const bool refunded =
            (job.closed_by_ledger || job.cancelled_at || !job.cancelled_tasks.empty()) &&
            job.final_state.starts_with(name_of(shown.status.state));
        world_.require(job.final_state == summary || refunded,
                       "job " + job.id + " changed after its final state");
      } else if (is_final(shown.status.state)) {
        world_.note("finals", job.id + " " + summary);
        job.final_at = world_.ticks();
        job.final_state = summary;
      }
    }
  }

  // Slurm must have no more of our jobs than the limit, unless it has revived some by itself.
  const bool revivals = world_.happened("controller kills") ||
                        world_.happened("controller freezes") ||
                        world_.happened("journal restores") || world_.happened("requeues");
  if (!revivals) {
    const Config& config = site_.config;
    const Amounts& most = config.limits.overall.amounts;
    world_.require(std::cmp_less_equal(slurm_.requests_alive(), most.at(resource::jobs)),
                   "more jobs are in Slurm than max_jobs allows");
    world_.require(slurm_.could_run().nodes <= most.at(resource::tasks),
                   "more tasks can run than max_tasks allows");
    for (const auto& [name, tenant] : config.tenants) {
      world_.require(slurm_.could_run(tenant.user).cpus <= tenant.limits.amounts.at(resource::cpus),
                     "a tenant can take more CPUs than max_cpus allows");
    }
  }

  quiet_looks_ = is_quiet() ? quiet_looks_ + 1 : 0;
  settled_ = quiet_looks_ > 6;  // Time for the logs.
}

bool Scenario::is_quiet() {
  const auto open = [](const auto& entry) {
    return !entry.second.final_at && !entry.second.forgotten_by_ledger;
  };
  if (world_.troubled || restoring_ || jobs_to_post_ > 0 || !engine_ || !slurm_.is_up() ||
      slurm_.frozen || folders_.hung || ledger_.lossy || ledger_full_ || journal_full_ ||
      slurm_.requests_alive() > 0 || std::ranges::any_of(world_.jobs, open)) {
    return false;
  }
  const SiteStatus status = engine_->status().value();
  return status.jobs.active + status.jobs.waiting + status.markets.front().unsent == 0 &&
         status.markets.front().connected;
}

void Scenario::start_daemon() {
  if (engine_ || daemon_down_) return;
  auto started = Engine::start(site_, {.clock = clock_,
                                       .journal = journal_,
                                       .scheduler = ports_,
                                       .workspace = ports_,
                                       .markets = {{"ledger", &ports_}},
                                       .random_token = [this] { return world_.token(); }});
  // Setting a damaged row aside takes a write.
  if (!started && journal_full_) return world_.after(Seconds{5}, [this] { start_daemon(); });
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
  const bool may_die = die_at_command_.has_value();
  const std::int64_t reports_before =
      may_die ? journal_.database().integer("SELECT max(number) FROM reports").value_or(0) : 0;
  wake_daemon(std::max(engine_->step(), Millis{1}));
  if (!may_die || ports_.commands() < *die_at_command_) return;

  // Between a commit and its effect.
  die_at_command_.reset();
  kill_daemon(world_.seconds(0, 15));
  if (world_.mutant == Mutant::split_outbox && !journal_full_) {
    journal_.database().run("DELETE FROM reports WHERE number > ?", reports_before);
  }
}

void Scenario::kill_daemon(Millis downtime) {
  world_.note("daemon kills");
  ports_.drop_replies();
  engine_.reset();
  daemon_down_.cast(downtime);
  world_.after(downtime, [this] { start_daemon(); });
}

}  // namespace spillway::sim
