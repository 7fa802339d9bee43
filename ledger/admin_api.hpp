// The API's documents for the market's admin.
#pragma once

#include "ledger/finance_api.hpp"

namespace spillway::ledger {

// It stands for the market's own account, which takes its fees. No party can have this name.
inline constexpr std::string_view market_name = "@market";

struct Standing {
  Party party;  // In JSON its fields stand beside the others.
  bool is_revoked = false;
  std::optional<Balance> balance;  // Finance has none.
  std::int64_t open_jobs = 0;
  std::optional<Timestamp> last_contact;
};
void describe(Json& json, Standing& standing);

struct AdminReason {
  std::string reason;
};
void describe(Json& json, AdminReason& body);

struct DisputeTransfer {
  std::string from;
  std::string to;
  Money amount;
  std::string reference;
  std::string reason;
};
void describe(Json& json, DisputeTransfer& transfer);

struct Fee {
  Money percent;
};
void describe(Json& json, Fee& fee);

// One entry of the audit log.
struct AdminAct {
  std::int64_t number = 0;
  Timestamp at;
  std::string key;  // The admin's. Empty for an act on the ledger's machine.
  std::string act;
  std::string subject;
  std::string detail;
};
void describe(Json& json, AdminAct& act);

}  // namespace spillway::ledger
