// What an operator can ask of a running daemon.
#pragma once

#include "daemon/admin/status.hpp"

namespace spillway {

enum class Verb {
  status,
  limits,
  set_limit,
  reset_limit,
  drain,
  resume,
  suspend,
  cancel_all,
  reload,
  close_month,
  sign_statement,
  credit_job,
  sign_head
};
constexpr auto names_of(Verb) {
  return words("status", "limits", "set_limit", "reset_limit", "drain", "resume", "suspend",
               "cancel_all", "reload", "close_month", "sign_statement", "credit_job", "sign_head");
}

// The others only ask, and need not say who does.
constexpr bool is_order(Verb verb) { return !is_one_of(verb, Verb::status, Verb::limits); }

struct AdminCommand {
  Verb verb = Verb::status;
  std::string subject;  // A limit's key, a tenant or a month.
  std::string value;
  std::string market;  // For the verbs that keep books.
  std::string by;      // The daemon finds this out for itself.
};

inline void describe(Json& json, AdminCommand& command) {
  json.version(1);
  json.field("command", command.verb);
  json.sparse("subject", command.subject);
  json.sparse("value", command.value);
  json.sparse("market", command.market);
}

// The markets' names, which are those of their tables in the config.
inline constexpr const char* ledger_market = "ledger";
inline constexpr const char* chain_market = "chain";

struct JobCredit {
  std::string job;
  std::optional<Money> amount;  // Unset for all that it cost.
  std::string reason;
  std::string reference;
};

inline void describe(Json& json, JobCredit& credit) {
  json.field("job", credit.job);
  json.field("amount", credit.amount);
  json.field("reason", credit.reason);
  json.field("reference", credit.reference);
}

struct AdminAnswer {
  std::string message;
  std::optional<SiteStatus> status;
  std::vector<LimitUse> limits;
};

inline void describe(Json& json, AdminAnswer& answer) {
  json.object();
  json.sparse("message", answer.message);
  json.sparse("status", answer.status);
  json.sparse("limits", answer.limits);
}

}  // namespace spillway
