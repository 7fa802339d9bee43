// spillway statements
#include <fmt/format.h>

#include "cli/finance/commands.hpp"
#include "cli/finance/saving.hpp"
#include "cli/finance/source.hpp"
#include "finance/statement_page.hpp"

namespace spillway::cli {
using enum Parameter::Kind;

int list_statements(const Arguments& arguments, const RecordSource& source) {
  const Selection selection = source.selection();
  Table table{{"NUMBER", "PERIOD", "SITE", "TENANT", ">RECORDS", ">TOTAL", "IN"}};
  JsonArray array;
  source.read_statements(selection, [&](const std::string& compact) {
    const Statement statement = must(peek_statement(compact));
    const Summary& summary = statement.summary;
    if (!selection.holds(statement.site, summary.tenant, summary.period)) return;
    if (arguments.has("--save")) save_statement(arguments.get("--save"), statement, compact);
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

Command statements_command() {
  return {.name = "statements",
          .summary = "List the signed monthly statements, or save them",
          .parameters = with_selection(
              {{option, "--save", "Write each as NUMBER.jws and NUMBER.html", "DIR"}, json_flag()}),
          .example = "spillway statements --period 2026-03 --save march",
          .run = from_ledger_or_journal<list_statements>};
}

}  // namespace spillway::cli
