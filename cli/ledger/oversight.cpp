// The admin's commands for seeing trouble, stopping it and settling it.
#include <fmt/core.h>

#include "cli/framework/paging.hpp"
#include "cli/framework/wording.hpp"
#include "cli/ledger/commands.hpp"
#include "core/base/text.hpp"
#include "core/billing/tax.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

// Each of these calls is safe to repeat.
template <class Call>
auto called(const Arguments& arguments, const Call& call) {
  auto client = connect(arguments);
  return must(Retry::brief()([&] { return call(client); }));
}

template <class Document>
int tell(const Arguments& arguments, const Document& document, const std::string& words) {
  arguments.has("--json") ? print_json(document) : print(printable(words) + "\n");
  return 0;
}

std::string state_of(const ledger::Standing& each) {
  if (each.is_revoked) return "revoked";
  return each.party.suspension.empty() ? "" : "suspended: " + each.party.suspension;
}

int parties(const Arguments& arguments) {
  auto client = connect(arguments);
  print_list(
      arguments, [&](const std::string& after) { return client.parties(after); },
      Table{{"NAME", "ROLE", ">AVAILABLE", ">HELD", ">UNPAID", ">OPEN JOBS", "LAST CONTACT",
             "STATE"}},
      [](Table& table, const ledger::Standing& each) {
        const auto amount = [&](Money ledger::Balance::* part) {
          return each.balance ? to_string((*each.balance).*part) : "-";
        };
        table.add({each.party.name, std::string{name_of(each.party.role)},
                   amount(&ledger::Balance::available), amount(&ledger::Balance::held),
                   amount(&ledger::Balance::unpaid),
                   each.balance ? std::to_string(each.open_jobs) : "-",
                   each.last_contact ? to_rfc3339(*each.last_contact) : "-", state_of(each)});
      },
      "No site or tenant yet. Add one with `spillway ledger add-site` or `add-tenant`.");
  return 0;
}

int suspend(const Arguments& arguments) {
  const auto party = called(arguments, [&](ledger::Client& client) {
    return client.suspend(arguments.get("NAME"), arguments.get("--reason"));
  });
  return tell(
      arguments, party,
      fmt::format(
          "The {} {} {} no new job. Its open jobs go on; `spillway ledger close-job` ends one.",
          name_of(party.role), party.name, party.role == ledger::Role::site ? "gets" : "can post"));
}

int resume(const Arguments& arguments) {
  const auto party = called(
      arguments, [&](ledger::Client& client) { return client.resume(arguments.get("NAME")); });
  return tell(arguments, party,
              fmt::format("The {} {} is not suspended.", name_of(party.role), party.name));
}

int close_job(const Arguments& arguments) {
  const auto job = called(arguments, [&](ledger::Client& client) {
    return client.close_job(arguments.get("ID"), arguments.get("--reason"));
  });
  return tell(arguments, job,
              fmt::format("Job {} is {}, at a cost of {}. The rest of its escrow is back with {}.",
                          job.id, name_of(job.status.state),
                          with_currency(job.cost.value_or(Money{}), job.currency), job.tenant));
}

int transfer(const Arguments& arguments) {
  const ledger::DisputeTransfer wanted{arguments.get("FROM"), arguments.get("TO"),
                                       must(parse_money(arguments.get("AMOUNT"))),
                                       arguments.get("--reference"), arguments.get("--reason")};
  const auto both =
      called(arguments, [&](ledger::Client& client) { return client.transfer(wanted); });
  std::string words;
  for (const ledger::Balance& each : both) {
    words += fmt::format("{}{} now has {} available.", words.empty() ? "" : " ", each.name,
                         with_currency(each.available, each.currency));
  }
  return tell(arguments, both, words);
}

// The sign keeps 0.025 from being taken for either of two shares.
int set_fee(const Arguments& arguments) {
  const Money percent = must(parse_percent(arguments.get("PERCENT")));
  const auto fee =
      called(arguments, [&](ledger::Client& client) { return client.set_fee({percent}); });
  return tell(arguments, fee,
              fmt::format("The market takes {}% of what each job pays that is posted from now on.",
                          short_price(fee.percent)));
}

int audit(const Arguments& arguments) {
  auto client = connect(arguments);
  print_list(
      arguments, [&](const std::string& after) { return client.audit(after); },
      Table{{">NUMBER", "AT", "ACT", "SUBJECT", "DETAIL"}},
      [](Table& table, const ledger::AdminAct& each) {
        table.add({std::to_string(each.number), to_rfc3339(each.at), each.act, each.subject,
                   each.detail});
      },
      "The admin has done nothing yet.");
  return 0;
}

}  // namespace

std::vector<Command> oversight_commands() {
  const Parameter party{word, "NAME", "A site or a tenant"};
  const Parameter reason{required_option, "--reason", "Why; those whom it concerns will read it",
                         "TEXT"};
  return {
      {.name = "parties",
       .summary = "List everyone, with balances, open jobs and last contact",
       .parameters = with_connection({json_flag()}),
       .example = "spillway ledger parties",
       .run = parties},
      {.name = "suspend",
       .summary = "Stop a tenant's new jobs, or a site's new sales",
       .parameters = with_connection({party, reason, json_flag()}),
       .example = "spillway ledger suspend acme --reason 'unpaid invoice 1042'",
       .run = suspend},
      {.name = "resume",
       .summary = "Lift a suspension",
       .parameters = with_connection({party, json_flag()}),
       .example = "spillway ledger resume acme",
       .run = resume},
      {.name = "close-job",
       .summary = "End a job that its site will not, and free its escrow",
       .parameters = with_connection({{word, "ID", "An open job"}, reason, json_flag()}),
       .example = "spillway ledger close-job 12 --reason 'the site has shut down'",
       .run = close_job},
      {.name = "transfer",
       .summary = "Settle a dispute by moving money between two parties",
       .parameters = with_connection(
           {{word, "FROM", "A site, a tenant, or @market for the market's fees"},
            {word, "TO", "Another of those"},
            {word, "AMOUNT", "In the ledger's currency"},
            {required_option, "--reference", "The case's id; a repeat of it books nothing", "TEXT"},
            reason,
            json_flag()}),
       .example = "spillway ledger transfer hilltop acme 12.50 --reference case-7 --reason 'job 12 "
                  "was slow'",
       .run = transfer},
      {.name = "set-fee",
       .summary = "Set the market's share of what jobs pay to sites",
       .parameters =
           with_connection({{word, "PERCENT", "Such as 2.5%; new books have 0%"}, json_flag()}),
       .example = "spillway ledger set-fee 2.5%",
       .run = set_fee},
      {.name = "audit",
       .summary = "List each act of the admin",
       .parameters = with_connection({json_flag()}),
       .example = "spillway ledger audit --json",
       .run = audit}};
}

}  // namespace spillway::cli
