// spillway balance and account
#include <fmt/format.h>

#include <algorithm>

#include "cli/finance/commands.hpp"
#include "cli/finance/payments.hpp"
#include "cli/finance/selection.hpp"
#include "cli/framework/paging.hpp"
#include "core/base/text.hpp"
#include "finance/csv.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

int balance(const Arguments& arguments) {
  const auto own = must(connect(arguments).balance());
  if (arguments.has("--json")) {
    print_json(own);
    return 0;
  }
  const bool is_site = own.role == ledger::Role::site;
  Table table{{"ACCOUNT", is_site ? ">EARNED" : ">AVAILABLE", ">HELD", ">UNPAID", "IN"}};
  table.add({own.name, to_string(own.available), to_string(own.held), to_string(own.unpaid),
             own.currency});
  print(table.text());
  if (own.owed != Money{}) {
    print(fmt::format(
        fmt::runtime(
            is_site
                ? "It owes tenants {}, for credits after a payout. Its next earnings go to them.\n"
                : "Sites owe you {} more, for credits after their payouts. You can spend it once "
                  "their earnings cover it.\n"),
        printable(with_currency(own.owed, own.currency))));
  }
  return 0;
}

finance::Cells cells_of(const ledger::MonthlyAccount& month) {
  return {{"name", finance::text(month.name)},       {"period", finance::text(month.period)},
          {"opening", to_string(month.opening)},     {"deposits", to_string(month.deposits)},
          {"charges", to_string(month.charges)},     {"credits", to_string(month.credits)},
          {"payouts", to_string(month.payouts)},     {"closing", to_string(month.closing)},
          {"held", to_string(month.held)},           {"currency", finance::text(month.currency)},
          {"owed", to_string(month.owed)},           {"fees", to_string(month.fees)},
          {"transfers", to_string(month.transfers)}, {"unpaid", to_string(month.unpaid)},
          {"billed", to_string(month.billed())}};
}

std::string table_of(const std::vector<ledger::MonthlyAccount>& months) {
  using Month = ledger::MonthlyAccount;
  std::vector<std::pair<std::string, Money Month::*>> columns{
      {">OPENING", &Month::opening}, {">DEPOSITS", &Month::deposits},
      {">CHARGES", &Month::charges}, {">CREDITS", &Month::credits},
      {">FEES", &Month::fees},       {">TRANSFERS", &Month::transfers},
      {">PAYOUTS", &Month::payouts}, {">CLOSING", &Month::closing},
      {">OF IT HELD", &Month::held}, {">UNPAID", &Month::unpaid}};
  std::erase_if(columns, [&](const auto& column) {
    return is_one_of(column.second, &Month::fees, &Month::transfers, &Month::unpaid) &&
           std::ranges::count(months, Money{}, column.second) == std::ssize(months);
  });
  std::vector<std::string> titles{"PERIOD"};
  for (const auto& [title, part] : columns) titles.push_back(title);
  titles.insert(titles.end(), {">BILLED", "IN"});
  Table table{titles};
  for (const Month& month : months) {
    std::vector<std::string> cells{month.period};
    for (const auto& [title, part] : columns) cells.push_back(to_string(month.*part));
    cells.insert(cells.end(), {to_string(month.billed()), month.currency});
    table.add(cells);
  }
  return table.text();
}

std::string payments_of(ledger::Client& client, const Arguments& arguments) {
  if (!supports(must(client.info()).features, Feature::billing)) return "";
  Table table = payments_table();
  for_each_item(
      [&](const std::string& after) {
        return client.payments(arguments.get("NAME"), arguments.get("--period"), after);
      },
      [&](const Payment& payment) { add_payment(table, payment); });
  return table.empty() ? "" : "\n" + table.text();
}

int account(const Arguments& arguments) {
  const Periods periods = periods_of(arguments);
  auto client = connect(arguments);
  auto months = must(client.monthly_accounts(arguments.get("NAME")));
  std::erase_if(months,
                [&](const ledger::MonthlyAccount& month) { return !periods.holds(month.period); });
  if (arguments.has("--json")) {
    print_json(months);
    return 0;
  }
  if (arguments.has("--csv")) {
    print(finance::header_of(cells_of({})));
    for (const ledger::MonthlyAccount& month : months) print(finance::row_of(cells_of(month)));
    return 0;
  }
  print(months.empty() ? "The account was not open then.\n" : table_of(months));
  print(payments_of(client, arguments));
  for (const ledger::MonthlyAccount& month : months) {
    if (month.owed == Money{}) continue;
    print(printable(fmt::format(
              "At the end of {}, {} of credits were owed: they came after a payout to the site.",
              month.period, with_currency(month.owed, month.currency))) +
          "\n");
  }
  return 0;
}

}  // namespace

Command balance_command() {
  return {.name = "balance",
          .summary = "Show your free credit, and what is held for your open jobs",
          .parameters = with_connection({json_flag()}),
          .example = "spillway balance --json",
          .run = balance};
}

Command account_command() {
  return {.name = "account",
          .summary = "Show an account on the ledger, month by month",
          .parameters =
              with_connection({{optional_word, "NAME", "For a key that reads the whole market"},
                               {option, "--period", "Only 2026-03, or 2026-01..2026-03", "MONTHS"},
                               {flag, "--csv", "Print CSV"},
                               json_flag()}),
          .example = "spillway account --period 2026-03",
          .run = account};
}

}  // namespace spillway::cli
