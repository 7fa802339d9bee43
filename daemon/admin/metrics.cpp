#include "daemon/admin/metrics.hpp"

#include <fmt/format.h>

#include "adapters/metrics/sheet.hpp"
#include "core/job/status.hpp"
#include "core/pricing/site_limits.hpp"

namespace spillway {
namespace {

using metrics::Sheet;

// Prometheus counts in base units.
double in_base_units(const std::string& name, std::int64_t amount) {
  const auto value = static_cast<double>(amount);
  if (name == resource::memory) return value * limits::mib;
  return resource::is_budget(name) ? value / 1e6 : value;
}

void add_limits(Sheet& sheet, const std::vector<LimitUse>& limits) {
  const auto add = [&](auto member) {
    for (const LimitUse& use : limits) {
      if (use.used)
        sheet.add(in_base_units(use.resource, *(use.*member)),
                  {{"scope", use.table}, {"resource", use.resource}});
    }
  };
  sheet.family("limit", "Each limit on what is held or spent; memory is in bytes.");
  add(&LimitUse::limit);
  sheet.family("limit_used", "What counts against that limit now.");
  add(&LimitUse::used);
}

void add_events(Sheet& sheet, const std::map<std::string, std::int64_t>& events) {
  const auto count_of = [&](const std::string& event) {
    return events.contains(event) ? events.at(event) : 0;
  };
  sheet.family("events_total", "Entries of the audit log since the daemon started.");
  for (const char* event :
       {"admitted", "refused", "leased", "warned", "culled", "reload", "reload_failed",
        "late_cancel", "over_quota", "disk_full", "set_aside", "yielded"}) {
    sheet.add(count_of(event), {{"event", event}});
  }
  sheet.add(count_of("intrusion"), {{"event", "intruded"}});  // Sites' alert rules have this label.
  sheet.family("jobs_ended_total", "Jobs that have ended since the daemon started.");
  for (const std::string_view state : names_of(JobState{})) {
    if (is_final(*from_name<JobState>(state)))
      sheet.add(count_of(fmt::format("ended_{}", state)), {{"state", std::string{state}}});
  }
}

// The counters start again at midnight in UTC.
void add_capacity(Sheet& sheet, const std::vector<CapacityDay>& today) {
  sheet.family("cpu_seconds_total", "Today's capacity, by whom it went to.");
  for (const CapacityDay& day : today) {
    const auto add = [&](const char* user, std::int64_t seconds) {
      sheet.add(seconds, {{"partition", day.partition}, {"to", user}});
    };
    add("local", day.local_cpu_seconds);
    add("market", day.market_cpu_seconds);
    add("nobody", day.cpu_seconds - day.local_cpu_seconds - day.market_cpu_seconds);
  }
  const auto add = [&](auto figure) {
    for (const CapacityDay& day : today)
      sheet.add(std::invoke(figure, day), {{"partition", day.partition}});
  };
  sheet.family("earned_today", "What the market has earned since midnight in UTC.");
  add([](const CapacityDay& day) { return in_base_units(resource::budget, day.earned.micros); });
  sheet.family("local_waits_total",
               "Local jobs that started today after a market job had blocked them.");
  add(&CapacityDay::waits);
  sheet.family("local_wait_seconds_total", "How long they waited from then.");
  add(&CapacityDay::wait_seconds);
  sheet.family("local_wait_longest_seconds", "The longest of those waits.");
  add(&CapacityDay::longest_wait);
}

std::string exposition(const AdminAnswer& answer) {
  const SiteStatus& status = *answer.status;
  Sheet sheet;
  sheet.family("info", "The site and its release.")
      .add(1, {{"site", status.site}, {"version", SPILLWAY_VERSION}});
  sheet.family("healthy", "1 if 'spillway site status' shows no problem.").add(status.healthy);
  sheet.family("admitting", "0 while the site drains or is in maintenance.")
      .add(status.closed.empty());
  sheet.family("tenants_suspended", "Tenants that the operator has suspended.")
      .add(status.suspended.size());
  sheet.family("pool_users", "Unix users in the pool.").add(status.pool_users);
  sheet.family("pool_leases", "Users that are leased to a tenant.").add(status.leases.size());
  sheet.family("jobs", "Requests that wait at the site, or are in Slurm.");
  sheet.add(status.jobs.waiting, {{"phase", "waiting"}});
  sheet.add(status.jobs.active, {{"phase", "active"}});
  const auto for_markets = [&](auto member) {
    for (const MarketStatus& market : status.markets)
      sheet.add(market.*member, {{"market", market.name}});
  };
  sheet.family("market_connected", "1 while the market answers.");
  for_markets(&MarketStatus::connected);
  sheet.family("reports_unsent", "Status and usage reports that the market does not have yet.");
  for_markets(&MarketStatus::unsent);
  sheet.family("usage_records_total", "Usage records that the site has signed.");
  for_markets(&MarketStatus::usage_seq);
  const auto for_takings = [&](std::int64_t Takings::* member) {
    for (const MarketStatus& market : status.markets) {
      if (market.takings) sheet.add(*market.takings.*member, {{"market", market.name}});
    }
  };
  sheet.family("market_earned_coins_total", "What the chain's escrows have paid for jobs.");
  for_takings(&Takings::earned);
  sheet.family("market_fees_coins_total", "What the site has paid for its transactions.");
  for_takings(&Takings::fees);
  add_limits(sheet, answer.limits);
  add_capacity(sheet, answer.today);
  add_events(sheet, status.events);
  sheet.family("job_reasons_total",
               "Times that a job has come to a state for a reason, since the daemon started.");
  for (const auto& [state, code, jobs] : status.reasons) {
    sheet.add(jobs, {{"state", std::string{name_of(state)}},
                     {"reason_code", std::string{name_of(code)}}});
  }
  return sheet.text();
}

}  // namespace

metrics::Port::Pages metrics_pages(
    const std::function<Result<AdminAnswer>(const AdminCommand&)>& ask) {
  const auto health = [ask]() -> Result<std::string> {
    const auto answer = ask({Verb::status});
    if (!answer) return fail(answer.error());
    if (answer->status->healthy) return "ok\n";
    // The port takes no login, and a problem's words may name paths and users.
    return fail(Reason::unavailable, "unhealthy", "see 'spillway site status'");
  };
  const auto figures = [ask]() -> Result<std::string> {
    const auto answer = ask({Verb::limits});
    if (!answer) return fail(answer.error());
    return exposition(*answer);
  };
  return {{"healthz", health}, {"metrics", figures}};
}

}  // namespace spillway
