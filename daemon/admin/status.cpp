#include "daemon/admin/status.hpp"

#include "core/pricing/site_limits.hpp"

namespace spillway {

static void describe(Json& json, JobCounts& counts) {
  json.field("waiting", counts.waiting);
  json.field("active", counts.active);
  json.field("max", counts.max);
}

static void describe(Json& json, Takings& takings) {
  json.field("coin", takings.coin);
  json.field("earned", takings.earned);
  json.field("fees", takings.fees);
}

static void describe(Json& json, MarketStatus& status) {
  json.field("name", status.name);
  json.field("connected", status.connected);
  json.field("unsent", status.unsent);
  json.field("usage_seq", status.usage_seq);
  json.sparse("takings", status.takings);
}

static void describe(Json& json, ReasonCount& count) {
  json.field("state", count.state);
  json.field("reason_code", count.reason_code);
  json.field("jobs", count.jobs);
}

void describe(Json& json, SiteStatus& status) {
  json.field("site", status.site);
  json.field("healthy", status.healthy);
  json.field("problems", status.problems);
  json.field("jobs", status.jobs);
  json.field("markets", status.markets);
  json.sparse("closed", status.closed);
  json.field("draining", status.draining);
  json.field("suspended", status.suspended);
  json.sparse("pool_users", status.pool_users);
  json.sparse("leases", status.leases);
  json.field("events", status.events);
  json.sparse("reasons", status.reasons);
  json.sparse("set_aside", status.set_aside);
}

std::string key_of(const LimitUse& use) {
  return use.table + "." + (use.resource == "weight" ? use.resource : limit_key(use.resource));
}

void describe(Json& json, LimitUse& use) {
  std::string key = json.reading() ? "" : key_of(use);
  json.field("key", key);
  json.field("table", use.table);
  json.field("resource", use.resource);
  json.field("limit", use.limit);
  json.sparse("used", use.used);
  json.sparse("changed", use.changed);
}

}  // namespace spillway
