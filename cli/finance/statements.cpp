// spillway statements and account
#include <fmt/format.h>

#include <filesystem>

#include "adapters/files/files.hpp"
#include "cli/finance/finance.hpp"
#include "cli/finance/source.hpp"
#include "core/base/text.hpp"
#include "daemon/admin/command.hpp"
#include "finance/csv.hpp"
#include "finance/statement_page.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using TakeStatement = std::function<void(const std::string& compact)>;

void for_each_statement(const Arguments& arguments, const Selection& selection,
                        const TakeStatement& take) {
  if (!arguments.has("--config")) {
    auto client = connect(arguments);
    return for_each_item(
        [&](const std::string& after) { return client.statements(selection.query, after); }, take);
  }
  Journal journal = journal_of(arguments);
  const std::string market = market_of(arguments);
  for (std::int64_t after = 0;;) {
    const auto page = must(journal.read([&]() -> Result<std::vector<std::string>> {
      return journal.statements_after(market, after);
    }));
    if (page.empty()) return;
    after += std::ssize(page);
    for (const std::string& compact : page) take(compact);
  }
}

// A statement never changes, so one that is there already can stay.
void save(const std::string& folder, const Statement& statement, const std::string& compact) {
  const Summary& summary = statement.summary;
  must(check_party_name(statement.site));
  if (!summary.tenant.empty()) must(check_party_name(summary.tenant));
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const std::string stem =
      folder + "/" +
      statement_number(series_of(statement.site, statement.ledger), summary.period, summary.tenant);
  for (const auto& [path, text] : {std::pair{stem + ".jws", compact + "\n"},
                                   {stem + ".html", finance::statement_page(statement, compact)}}) {
    if (read_file(path, text.size()) != text) must(write_new_file(path, text, 0644));
  }
}

int statements(const Arguments& arguments) {
  const Selection selection = Selection::of(arguments);
  Table table{{"NUMBER", "PERIOD", "SITE", "TENANT", ">RECORDS", ">TOTAL", "IN"}};
  JsonArray array;
  for_each_statement(arguments, selection, [&](const std::string& compact) {
    const Statement statement = must(peek_statement(compact));
    const Summary& summary = statement.summary;
    if (!selection.holds(statement.site, summary.tenant, summary.period)) return;
    if (arguments.has("--save")) save(arguments.get("--save"), statement, compact);
    if (arguments.has("--json")) return array.add(statement);
    table.add({statement.number, summary.period, statement.site,
               summary.tenant.empty() ? "(all)" : summary.tenant, std::to_string(summary.records),
               finance::cents_text(statement.total_cents), statement.currency});
  });
  arguments.has("--json")
      ? array.close()
      : print(table.empty() ? "No statement matches. A site signs them when it closes a month.\n"
                            : table.text());
  return 0;
}

finance::Cells cells_of(const ledger::MonthlyAccount& month) {
  return {{"name", finance::text(month.name)},   {"period", finance::text(month.period)},
          {"opening", to_string(month.opening)}, {"deposits", to_string(month.deposits)},
          {"charges", to_string(month.charges)}, {"credits", to_string(month.credits)},
          {"payouts", to_string(month.payouts)}, {"closing", to_string(month.closing)},
          {"held", to_string(month.held)},       {"currency", finance::text(month.currency)},
          {"owed", to_string(month.owed)}};
}

int account(const Arguments& arguments) {
  const Periods periods = periods_of(arguments);
  auto months = must(connect(arguments).monthly_accounts(arguments.get("NAME")));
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
  Table table{{"PERIOD", ">OPENING", ">DEPOSITS", ">CHARGES", ">CREDITS", ">PAYOUTS", ">CLOSING",
               ">OF IT HELD", "IN"}};
  for (const ledger::MonthlyAccount& month : months) {
    table.add({month.period, to_string(month.opening), to_string(month.deposits),
               to_string(month.charges), to_string(month.credits), to_string(month.payouts),
               to_string(month.closing), to_string(month.held), month.currency});
  }
  print(table.empty() ? "The account was not open then.\n" : table.text());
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

Command statements_command() {
  return {.name = "statements",
          .summary = "List the signed monthly statements, or save them",
          .parameters = with_selection(
              {{option, "--save", "Write each as NUMBER.jws and NUMBER.html", "DIR"}, json_flag()}),
          .example = "spillway statements --period 2026-03 --save march",
          .run = statements};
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
