#include "ledger/finance_api.hpp"

namespace spillway::ledger {

void describe(Json& json, Withdrawal& withdrawal) {
  json.field("party", withdrawal.party);
  json.field("amount", withdrawal.amount);
  json.field("reference", withdrawal.reference);
}

void describe(Json& json, Reversal& reversal) { json.field("reference", reversal.reference); }

void describe(Json& json, MonthlyAccount& account) {
  json.field("name", account.name);
  json.field("period", account.period);
  json.field("currency", account.currency);
  json.field("opening", account.opening);
  json.field("deposits", account.deposits);
  json.field("charges", account.charges);
  json.field("credits", account.credits);
  json.field("payouts", account.payouts);
  json.field("held", account.held);
  json.field("closing", account.closing);
  json.sparse("owed", account.owed);
  json.sparse("fees", account.fees);
  json.sparse("transfers", account.transfers);
  json.sparse("unpaid", account.unpaid);
  if (Money billed = account.billed(); !json.reading()) json.field("billed", billed);
}

void describe(Json& json, Entry& entry) {
  json.field("id", entry.id);
  json.field("at", entry.at);
  json.field("period", entry.period);
  json.field("purpose", entry.purpose);
  json.field("from", entry.from);
  json.field("to", entry.to);
  json.field("amount", entry.amount);
  json.sparse("job", entry.job);
  json.sparse("seq", entry.seq);
  json.sparse("reference", entry.reference);
  json.sparse("reverses", entry.reverses);
  json.sparse("reason", entry.reason);
}

void describe(Json& json, KeyChange& change) {
  json.field("name", change.name);
  json.field("key", change.key);
}

void describe(Json& json, SignedHandover& signed_handover) {
  json.field("handover", signed_handover.handover);
}

void describe(Json& json, Rotation& rotation) {
  json.sparse("handover", rotation.handover);
  json.field("grants", rotation.grants);
  json.sparse("billing_details", rotation.billing_details);
}

void describe(Json& json, SignedDetails& details) {
  json.field("details", details.details);
  json.sparse("handovers", details.handovers);
}

void describe(Json& json, MonthlyUse& use) {
  json.field("site", use.site);
  json.field("tenant", use.tenant);
  json.field("partition", use.partition);
  json.field("amount", use.amount);
  json.field("cpu_seconds", use.cpu_seconds);
  json.field("gpu_seconds", use.gpu_seconds);
}

void describe(Json& json, HeadAnswer& answer) { json.field("head", answer.head); }

void describe(Json& json, DailyUse& use) {
  json.field("day", use.day);
  json.field("key", use.key);
  json.field("amount", use.amount);
  json.field("cpu_seconds", use.cpu_seconds);
  json.field("gpu_seconds", use.gpu_seconds);
}

void describe(Json& json, ChainState& chain) {
  json.field("site", chain.site);
  json.field("head", chain.head);
  json.field("last_use", chain.last_use);
  json.field("closed_through", chain.closed_through);
  json.field("keys", chain.keys);
}

void describe(Json& json, Login& login) {
  json.object();
  json.sparse("pass", login.pass);
}

void describe(Json& json, Token& token) {
  json.field("token", token.token);
  json.sparse("expires_at", token.expires_at);
}

void describe(Json& json, Rendering& rendering) { json.field("html", rendering.html); }

}  // namespace spillway::ledger
