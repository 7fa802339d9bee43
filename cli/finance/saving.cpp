#include "cli/finance/saving.hpp"

#include <filesystem>

#include "adapters/files/files.hpp"
#include "cli/framework/command.hpp"
#include "core/base/text.hpp"
#include "core/billing/invoice.hpp"
#include "finance/statement_page.hpp"

namespace spillway::cli {
namespace {

void keep(const std::string& path, const std::string& text) {
  if (read_file(path, text.size()) != text) must(write_new_file(path, text, 0644));
}

}  // namespace

// The names are made anew, since a site can sign any text as a number.
void save_statement(const std::string& folder, const Statement& statement,
                    const std::string& compact) {
  const Summary& summary = statement.summary;
  must(check_party_name(statement.site));
  if (!summary.tenant.empty()) must(check_party_name(summary.tenant));
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const std::string stem =
      folder + "/" +
      statement_number(series_of(statement.site, statement.ledger), summary.period, summary.tenant);
  keep(stem + ".jws", compact + "\n");
  keep(stem + ".html", finance::statement_page(statement, compact));
}

void save_invoice(const std::string& folder, const Statement& statement, const Invoice& invoice,
                  const std::string& compact) {
  save_statement(folder, statement, compact);
  keep(folder + "/" + invoice_number(series_of(statement.site, statement.ledger), invoice.seq) +
           ".html",
       finance::invoice_page(statement, invoice, compact));
}

}  // namespace spillway::cli
