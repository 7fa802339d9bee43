// spillway statements
#include <fmt/format.h>

#include <filesystem>

#include "adapters/files/files.hpp"
#include "cli/finance/commands.hpp"
#include "cli/finance/source.hpp"
#include "core/base/text.hpp"
#include "finance/csv.hpp"
#include "finance/statement_page.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;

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

}  // namespace

int list_statements(const Arguments& arguments, const RecordSource& source) {
  const Selection selection = source.selection();
  Table table{{"NUMBER", "PERIOD", "SITE", "TENANT", ">RECORDS", ">TOTAL", "IN"}};
  JsonArray array;
  source.read_statements(selection, [&](const std::string& compact) {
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

Command statements_command() {
  return {.name = "statements",
          .summary = "List the signed monthly statements, or save them",
          .parameters = with_selection(
              {{option, "--save", "Write each as NUMBER.jws and NUMBER.html", "DIR"}, json_flag()}),
          .example = "spillway statements --period 2026-03 --save march",
          .run = from_ledger_or_journal<list_statements>};
}

}  // namespace spillway::cli
