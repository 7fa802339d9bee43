#include "ledger/api.hpp"

namespace spillway::ledger {

void describe(Json& json, Info& info) {
  json.field("id", info.id);
  json.field("currency", info.currency);
  json.field("version", info.version);
  json.field("now", info.now);
  json.field("epoch", info.epoch);
  json.field("uptime_ms", info.uptime);
  json.sparse("features", info.features);
}

void describe(Json& json, Delegation& delegation) {
  json.sparse("member", delegation.member);
  json.sparse("head", delegation.head);
  json.field("expires_at", delegation.expires_at);
  json.field("grants", delegation.grants);
  json.field("tenant_keys", delegation.tenant_keys);
}

void describe(Json& json, SignedGrant& body) { json.field("grant", body.grant); }

void describe(Json& json, Member& member) {
  json.field("name", member.name);
  json.field("key", member.key);
  json.field("expires_at", member.expires_at);
  json.field("revoked", member.revoked);
  json.field("budget", member.budget);
  json.field("spent", member.spent);
  json.field("held", member.held);
  json.field("open_jobs", member.open_jobs);
}

void describe(Json& json, Places& places) {
  json.object();
  json.sparse("folder", places.folder);
  json.sparse("input", places.input);
  json.sparse("output", places.output);
  json.sparse("error", places.error);
}

void describe(Json& json, Party& party) {
  json.field("role", party.role);
  json.field("name", party.name);
  json.field("key", party.key);
  json.sparse("reads", party.reads);
  json.sparse("delegation", party.delegation);
  json.sparse("suspension", party.suspension);
}

void describe(Json& json, Balance& balance) {
  json.field("name", balance.name);
  json.field("role", balance.role);
  json.field("currency", balance.currency);
  json.field("available", balance.available);
  json.field("held", balance.held);
  json.field("unpaid", balance.unpaid);
  json.sparse("owed", balance.owed);
}

void describe(Json& json, Credit& credit) {
  json.field("tenant", credit.tenant);
  json.field("amount", credit.amount);
  json.field("reference", credit.reference);
}

void describe(Json& json, TrialBalance& trial) {
  json.field("currency", trial.currency);
  json.field("deposits", trial.deposits);
  json.field("tenants_available", trial.tenants_available);
  json.field("tenants_held", trial.tenants_held);
  json.sparse("tenants_owed", trial.tenants_owed);
  json.field("sites_earned", trial.sites_earned);
  json.sparse("fees", trial.fees);
  json.field("unpaid", trial.unpaid);
  json.field("balanced", trial.balanced);
}

void describe(Json& json, Offer& offer) {
  describe(json, offer.offering);
  json.field("key", offer.key);
  json.field("published_at", offer.published_at);
  json.field("online", offer.online);
  json.sparse("handovers", offer.handovers);
  json.sparse("fee_percent", offer.fee_percent);
  json.sparse("suspension", offer.suspension);
}

void describe(Json& json, Posting& posting) {
  json.field("signed_request", posting.signed_request);
  json.sparse("moves", posting.moves);
  json.sparse("mail", posting.mail);
  json.sparse("labels", posting.labels);
  json.sparse("amendment", posting.amendment);
}

void describe(Json& json, SignedAmendment& body) { json.field("amendment", body.amendment); }

void describe(Json& json, AmendmentState& state) {
  json.field("number", state.number);
  json.field("digest", state.digest);
  json.field("outcome", state.outcome);
  describe(json, state.refusal);
}

void describe(Json& json, Event& event) {
  json.field("at", event.at);
  json.field("state", event.state);
  if (json.reading()) return describe_reason(json, event.reason, event.reason_code);
  // Unlike a job, an event without a reason has empty text there, and not null.
  std::optional<ReasonCode> code;
  if (!event.reason.empty())
    code = event.reason_code == ReasonCode::none ? ReasonCode::other : event.reason_code;
  json.field("reason", event.reason);
  json.field("reason_code", code);
}

void describe(Json& json, Job& job) {
  json.field("id", job.id);
  describe(json, job.status);
  json.field("cancel_requested", job.cancel_requested);
  json.field("on_hold", job.on_hold);
  json.field("cost", job.cost);
  json.field("held", job.held);
  json.field("ceiling", job.ceiling);
  json.field("currency", job.currency);
  json.field("tenant", job.tenant);
  json.sparse("member", job.member);
  json.sparse("parent", job.parent);
  json.sparse("workflow", job.workflow);
  json.field("site", job.site);
  json.field("name", job.name);
  json.field("project", job.project);
  json.field("partition", job.partition);
  json.field("resources", job.resources);
  json.field("array", job.array);
  json.sparse("conditions", job.conditions);
  json.sparse("places", job.places);
  json.sparse("labels", job.labels);
  json.field("request_id", job.request_id);
  json.field("request", job.request);
  json.field("intent", job.intent);
  json.field("posted_at", job.posted_at);
  json.field("expires_at", job.expires_at);
  json.sparse("max_cost", job.max_cost);
  json.sparse("rerun_of", job.rerun_of);
  json.sparse("site_trouble", job.site_trouble);
  json.sparse("prices", job.prices);
  json.sparse("next_sites", job.next_sites);
  json.sparse("moves_at", job.moves_at);
  json.sparse("amendment", job.amendment);
  json.sparse("timeline", job.timeline);
}

void describe(Json& json, Task& task) {
  describe(json, task.status);
  json.field("cost", task.cost);
}

void describe(Json& json, Log& log) {
  json.field("data", log.data);
  json.field("size", log.size);
  json.field("more", log.more);
  json.field("fresh", log.fresh);
  json.field("complete", log.complete);
  json.field("truncated", log.truncated);
  json.sparse("skipped", log.skipped);
  json.sparse("received_at", log.received_at);
  json.sparse("site_offline", log.site_offline);
}

void describe(Json& json, MailAddress& address) {
  json.field("address", address.address);
  json.sparse("member", address.member);
  json.sparse("confirmed", address.confirmed);
}

void describe(Json& json, MailCode& body) { json.field("code", body.code); }

void describe(Json& json, SetAside& item) {
  json.field("site", item.site);
  json.field("report", item.report);
  json.field("at", item.at);
  json.sparse("job", item.job);
  json.field("cause", item.cause);
}

}  // namespace spillway::ledger
