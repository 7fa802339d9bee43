// What an operator can ask of a running daemon.
#pragma once

#include "daemon/admin/status.hpp"
#include "daemon/journal/journal.hpp"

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
  cancel_job,
  remove_tenant,
  erase_tenant,
  readmit_tenant,
  reload,
  close_month,
  draft_statement,
  sign_statement,
  credit_job,
  sign_head
};
constexpr auto names_of(Verb) {
  return words("status", "limits", "set_limit", "reset_limit", "drain", "resume", "suspend",
               "cancel_all", "cancel_job", "remove_tenant", "erase_tenant", "readmit_tenant",
               "reload", "close_month", "draft_statement", "sign_statement", "credit_job",
               "sign_head");
}

// The others only ask, and need not say who does.
constexpr bool is_order(Verb verb) { return !is_one_of(verb, Verb::status, Verb::limits); }

struct AdminCommand {
  Verb verb = Verb::status;
  std::string subject;  // A limit's key, a tenant, a month or a job's digest.
  std::string value;
  std::string market;             // For the verbs that keep books.
  std::string by;                 // The daemon finds this out for itself.
  std::optional<TaskIndex> task;  // Of the job to cancel.
};

inline void describe(Json& json, AdminCommand& command) {
  json.version(1);
  json.field("command", command.verb);
  json.sparse("subject", command.subject);
  json.sparse("value", command.value);
  json.sparse("market", command.market);
  json.sparse("task", command.task);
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

// The value of `remove_tenant` that does not let its jobs in Slurm go on.
inline constexpr const char* cancel_its_jobs = "cancel";

struct RemovalProgress {
  std::int64_t open_jobs = 0;
  bool is_gone = false;
  bool is_erased = false;
};

inline void describe(Json& json, RemovalProgress& progress) {
  json.field("open_jobs", progress.open_jobs);
  json.field("gone", progress.is_gone);
  json.field("erased", progress.is_erased);
}

struct AdminAnswer {
  std::string message;
  std::optional<SiteStatus> status;
  std::vector<LimitUse> limits;
  std::vector<CapacityDay> today;  // With the limits.
  std::optional<RemovalProgress> removal;
};

inline void describe(Json& json, AdminAnswer& answer) {
  json.object();
  json.sparse("message", answer.message);
  json.sparse("status", answer.status);
  json.sparse("limits", answer.limits);
  json.sparse("today", answer.today);
  json.sparse("removal", answer.removal);
}

}  // namespace spillway
