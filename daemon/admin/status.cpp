#include "daemon/admin/status.hpp"

namespace spillway {

static void describe(Json& json, JobCounts& counts) {
  json.field("waiting", counts.waiting);
  json.field("active", counts.active);
  json.field("max", counts.max);
}

static void describe(Json& json, MarketStatus& status) {
  json.field("name", status.name);
  json.field("connected", status.connected);
  json.field("unsent", status.unsent);
  json.field("usage_seq", status.usage_seq);
}

void describe(Json& json, SiteStatus& status) {
  json.field("site", status.site);
  json.field("healthy", status.healthy);
  json.field("problems", status.problems);
  json.field("jobs", status.jobs);
  json.field("markets", status.markets);
}

}  // namespace spillway
