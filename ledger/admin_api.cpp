#include "ledger/admin_api.hpp"

namespace spillway::ledger {

void describe(Json& json, Standing& standing) {
  describe(json, standing.party);
  json.field("revoked", standing.is_revoked);
  json.field("balance", standing.balance);
  json.field("open_jobs", standing.open_jobs);
  json.field("last_contact", standing.last_contact);
}

void describe(Json& json, AdminReason& body) { json.field("reason", body.reason); }

void describe(Json& json, DisputeTransfer& transfer) {
  json.field("from", transfer.from);
  json.field("to", transfer.to);
  json.field("amount", transfer.amount);
  json.field("reference", transfer.reference);
  json.field("reason", transfer.reason);
}

void describe(Json& json, Fee& fee) { json.field("percent", fee.percent); }

void describe(Json& json, AdminAct& act) {
  json.field("number", act.number);
  json.field("at", act.at);
  json.field("key", act.key);
  json.field("act", act.act);
  json.field("subject", act.subject);
  json.field("detail", act.detail);
}

}  // namespace spillway::ledger
