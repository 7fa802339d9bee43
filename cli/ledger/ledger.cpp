// spillway ledger: the commands of the market's admin.
#include <fmt/core.h>

#include <algorithm>

#include "adapters/files/files.hpp"
#include "cli/framework/connection.hpp"
#include "cli/framework/paging.hpp"
#include "cli/framework/retry.hpp"
#include "cli/ledger/commands.hpp"
#include "core/base/text.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using ledger::Role;

template <Role role>
int add_party(const Arguments& arguments) {
  const std::string name = arguments.get("NAME");
  must(check_party_name(name));
  if (arguments.has("--for")) must(check_party_name(arguments.get("--for")));
  const PublicKey key = must(read_public_key(arguments.get("KEY.pub")));
  const auto party = must(connect(arguments).add_party({role, name, key, arguments.get("--for")}));
  if (arguments.has("--json")) {
    print_json(party);
  } else {
    print(fmt::format("The {} {} has the key {}.\n", name_of(role), name, key.text()));
  }
  return 0;
}

int show(const Arguments& arguments, const ledger::Balance& now) {
  if (arguments.has("--json")) {
    print_json(now);
  } else {
    print(fmt::format("{} now has {} available.\n", now.name,
                      with_currency(now.available, now.currency)));
  }
  return 0;
}

enum class Flow { credit, refund, payout };

template <Flow flow>
int pay(const Arguments& arguments) {
  const std::string name = arguments.get("NAME");
  if (flow != Flow::payout || name != ledger::market_name) must(check_party_name(name));
  const Money amount = must(parse_money(arguments.get("AMOUNT")));
  const std::string reference = arguments.get("--reference", random_hex(16));
  auto client = connect(arguments);
  auto balance = Retry::brief()([&] {
    if (flow == Flow::credit) return client.credit(name, amount, reference);
    return client.withdraw(flow == Flow::payout ? Role::site : Role::tenant,
                           {name, amount, reference});
  });
  if (!balance && balance.error().reason == Reason::unavailable) {
    balance.error().fix =
        "it may have been booked; to repeat it safely, pass --reference " + reference;
  }
  if (balance && !arguments.has("--reference"))
    say("its reference is " + reference + "; without --reference, a repeat would credit again");
  return show(arguments, must(std::move(balance)));
}

int reverse(const Arguments& arguments) {
  return show(arguments, must(connect(arguments).reverse(arguments.get("REFERENCE"))));
}

int change_key(const Arguments& arguments) {
  ledger::KeyChange change{arguments.get("NAME")};
  if (arguments.has("KEY.pub")) change.key = must(read_public_key(arguments.get("KEY.pub")));
  const auto party = must(connect(arguments).change_key(change));
  print(change.key ? fmt::format("{} now has the key {}. No handover leads to it, so give it to "
                                 "whoever has pinned the old one.\n",
                                 party.name, party.key.text())
                   : fmt::format("The key of {} is revoked. Its jobs and money stay; 'ledger "
                                 "replace-key' lets it in again.\n",
                                 party.name));
  return 0;
}

void print_trial_balance(const ledger::TrialBalance& trial) {
  Table table{{"TRIAL BALANCE", ">" + printable(trial.currency)}};
  table.add({"Paid in, less refunds and payouts", to_string(trial.deposits)});
  table.add({"Available to tenants", to_string(trial.tenants_available)});
  table.add({"Held for open jobs", to_string(trial.tenants_held)});
  if (trial.tenants_owed != Money{})
    table.add({"Owed to tenants by sites", to_string(trial.tenants_owed)});
  table.add({"Earned by sites", to_string(trial.sites_earned)});
  if (trial.fees != Money{}) table.add({"The market's fees", to_string(trial.fees)});
  table.add({"Usage left unpaid", to_string(trial.unpaid)});
  print("\n" + table.text() + (trial.balanced ? "The books balance.\n" : ""));
}

int balances(const Arguments& arguments) {
  auto client = connect(arguments);
  const auto trial = must(client.trial_balance());
  const bool json = arguments.has("--json");
  if (json) print("{\"trial_balance\": " + to_json(trial) + ",\n\"balances\": ");
  print_list(
      arguments, [&](const std::string& after) { return client.balances(after); },
      Table{{"NAME", "ROLE", ">AVAILABLE", ">HELD", ">UNPAID", ">OWED"}},
      [](Table& table, const ledger::Balance& each) {
        table.add({each.name, std::string{name_of(each.role)}, to_string(each.available),
                   to_string(each.held), to_string(each.unpaid), to_string(each.owed)});
      },
      "No site or tenant yet. Add one with `spillway ledger add-site` or `add-tenant`.");
  if (json) {
    print("}\n");
  } else {
    print_trial_balance(trial);
  }
  if (trial.balanced) return 0;
  throw Failure{Reason::internal, "the books do not balance",
                "stop the ledger, and compare its data with the last backup"};
}

int set_aside(const Arguments& arguments) {
  auto client = connect(arguments);
  print_list(
      arguments, [&](const std::string& after) { return client.set_aside(after); },
      Table{{"SITE", ">REPORT", "AT", "JOB", "WHY"}},
      [](Table& table, const ledger::SetAside& each) {
        table.add(
            {each.site, std::to_string(each.report), to_rfc3339(each.at), each.job, each.cause});
      },
      "The ledger has understood every report.");
  return 0;
}

}  // namespace

Group ledger_group() {
  const auto party = with_connection({{word, "NAME", "Lower-case letters, digits, '-' and '_'"},
                                      {word, "KEY.pub", "Its public key"},
                                      json_flag()});
  auto reader = party;
  reader.push_back(
      {option, "--for", "The site or tenant whose books it reads; by default all", "NAME"});
  const auto payment = with_connection(
      {{word, "NAME", "Who was paid"},
       {word, "AMOUNT", "In the ledger's currency"},
       {required_option, "--reference", "The payment's id; a repeat of it books nothing", "TEXT"},
       json_flag()});
  Group group{
      "ledger",
      "Run the market, with the admin's key",
      {{.name = "add-site",
        .summary = "Let a site offer its cluster",
        .parameters = party,
        .example = "spillway ledger add-site hilltop site.key.pub",
        .run = add_party<Role::site>},
       {.name = "add-tenant",
        .summary = "Open a tenant's account",
        .parameters = party,
        .example = "spillway ledger add-tenant acme acme.key.pub",
        .run = add_party<Role::tenant>},
       {.name = "add-finance",
        .summary = "Add a key that can read usage, statements and accounts, and change nothing",
        .parameters = reader,
        .example = "spillway ledger add-finance hilltop-books books.key.pub --for hilltop",
        .run = add_party<Role::finance>},
       {.name = "credit",
        .summary = "Add to a tenant's credit",
        .parameters = with_connection(
            {{word, "NAME", "The tenant"},
             {word, "AMOUNT", "In the ledger's currency, with up to six decimal places"},
             {option, "--reference", "The payment's id; a repeat of it credits nothing", "TEXT"},
             json_flag()}),
        .example = "spillway ledger credit acme 250.00 --reference invoice-1042",
        .run = pay<Flow::credit>},
       {.name = "refund",
        .summary = "Book that a tenant's free credit was paid back",
        .parameters = payment,
        .example = "spillway ledger refund acme 20 --reference transfer-77",
        .run = pay<Flow::refund>},
       {.name = "payout",
        .summary = "Book that a site's earnings, or the fees of @market, were paid out",
        .parameters = payment,
        .example = "spillway ledger payout hilltop 900 --reference transfer-78",
        .run = pay<Flow::payout>},
       {.name = "reverse",
        .summary = "Undo a credit, refund, payout or transfer, once, by a new entry",
        .parameters = with_connection({{word, "REFERENCE", "The payment's"}, json_flag()}),
        .example = "spillway ledger reverse invoice-1042",
        .run = reverse},
       export_books_command(),
       {.name = "revoke-key",
        .summary = "Stop taking a party's key, at once",
        .parameters = with_connection({{word, "NAME", "The party"}}),
        .example = "spillway ledger revoke-key acme",
        .run = change_key},
       {.name = "replace-key",
        .summary = "Give a party a new key in place of a lost or stolen one",
        .parameters =
            with_connection({{word, "NAME", "The party"}, {word, "KEY.pub", "Its new public key"}}),
        .example = "spillway ledger replace-key acme new.key.pub",
        .run = change_key},
       {.name = "set-aside",
        .summary = "List the reports that the ledger is too old to read; an upgrade takes them in",
        .parameters = with_connection({json_flag()}),
        .example = "spillway ledger set-aside",
        .run = set_aside},
       {.name = "balances",
        .summary = "List every balance and the trial balance; exits 1 if the books do not balance",
        .parameters = with_connection({json_flag()}),
        .example = "spillway ledger balances",
        .run = balances}}};
  std::ranges::move(oversight_commands(), std::back_inserter(group.commands));
  return group;
}

}  // namespace spillway::cli
