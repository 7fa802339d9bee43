// spillway invoices
#include <fmt/format.h>

#include <algorithm>

#include "cli/finance/commands.hpp"
#include "cli/finance/saving.hpp"
#include "cli/finance/source.hpp"
#include "core/billing/invoice.hpp"
#include "finance/csv.hpp"
#include "finance/statement_page.hpp"

namespace spillway::cli {
namespace {

using enum Parameter::Kind;
using finance::cents_text;

constexpr std::size_t invoices_max = 1'000'000;

// An invoice, with what its statement says about all of its own.
struct Listed {
  Invoice invoice;
  std::string statement;
  std::string period;
  std::string site;
  std::string tenant;
  Timestamp issued_at;
  LegalEntity payer;
  std::string currency;
};

void describe(Json& json, Listed& listed) {
  describe(json, listed.invoice);
  json.field("statement", listed.statement);
  json.field("period", listed.period);
  json.field("site", listed.site);
  json.field("tenant", listed.tenant);
  json.field("issued_at", listed.issued_at);
  json.field("payer", listed.payer);
  json.field("currency", listed.currency);
}

finance::Cells invoice_cells(const Listed& listed) {
  using finance::text;
  const Invoice& invoice = listed.invoice;
  const auto plain = [](std::int64_t cents) {
    std::string number = cents_text(cents);
    std::erase(number, ',');
    return number;
  };
  return {{"number", text(invoice.number)},
          {"kind", text(kind_of(invoice))},
          {"issued", to_rfc3339(listed.issued_at).substr(0, 10)},
          {"period", listed.period},
          {"site", text(listed.site)},
          {"tenant", text(listed.tenant)},
          {"legal_name", text(listed.payer.name)},
          {"country", text(listed.payer.country)},
          {"tax_id", text(listed.payer.tax_id)},
          {"order", text(listed.payer.order)},
          {"amount", to_string(invoice.amount)},
          {"net", plain(invoice.net_cents)},
          {"tax_percent", invoice.tax ? finance::percent_text(invoice.tax->percent) : ""},
          {"tax", invoice.tax ? plain(invoice.tax_cents) : ""},
          {"gross", plain(invoice.gross_cents)},
          {"currency", text(listed.currency)},
          {"tax_note", text(invoice.tax.value_or(Tax{}).note)},
          {"corrects",
           text(invoice.corrects_invoice.empty() ? invoice.corrects : invoice.corrects_invoice)},
          {"statement", text(listed.statement)}};
}

std::string invoice_table(const std::vector<Listed>& all) {
  Table table{{"NUMBER", "KIND", "PERIOD", "PAYER", ">NET", ">RATE", ">TAX", ">GROSS", "IN"}};
  Invoice sum;
  for (const Listed& each : all) {
    const Invoice& invoice = each.invoice;
    table.add({invoice.number, std::string{kind_of(invoice)}, each.period, each.payer.name,
               cents_text(invoice.net_cents), finance::rate_text(invoice.tax),
               cents_text(invoice.tax_cents), cents_text(invoice.gross_cents), each.currency});
    sum.net_cents = in_cents(bounded({(sum.net_cents + invoice.net_cents) * micros_per_cent}));
    sum.tax_cents = in_cents(bounded({(sum.tax_cents + invoice.tax_cents) * micros_per_cent}));
  }
  table.add({"Total", "", "", "", cents_text(sum.net_cents), "", cents_text(sum.tax_cents),
             cents_text(sum.net_cents + sum.tax_cents), all.front().currency});
  return table.text();
}

std::vector<Listed> read_invoices(const Arguments& arguments, const RecordSource& source) {
  const Selection selection = source.selection();
  std::vector<Listed> all;
  source.read_statements(selection, [&](const std::string& compact) {
    const Statement statement = must(peek_statement(compact));
    const Summary& summary = statement.summary;
    if (!selection.holds(statement.site, summary.tenant, summary.period)) return;
    for (const Invoice& invoice : statement.invoices) {
      all.push_back({invoice, statement.number, summary.period, statement.site, summary.tenant,
                     statement.issued_at, statement.payer, statement.currency});
      if (arguments.has("--save"))
        save_invoice(arguments.get("--save"), statement, invoice, compact);
    }
    if (all.size() > invoices_max)
      throw Failure{Reason::too_large, "there are over a million invoices", "give --period"};
  });
  std::ranges::sort(all, {},
                    [](const Listed& each) { return std::tie(each.site, each.invoice.seq); });
  return all;
}

}  // namespace

int list_invoices(const Arguments& arguments, const RecordSource& source) {
  const std::vector<Listed> all = read_invoices(arguments, source);
  if (arguments.has("--json")) {
    print_json(all);
  } else if (arguments.has("--csv") || arguments.has("--excel")) {
    print(fmt::format("{}{}", arguments.has("--excel") ? finance::byte_order_mark : "",
                      finance::header_of(invoice_cells({}))));
    for (const Listed& each : all) print(finance::row_of(invoice_cells(each)));
  } else {
    print(all.empty() ? "No invoice matches. A site issues them when it closes a month.\n"
                      : invoice_table(all));
  }
  return 0;
}

Command invoices_command() {
  return {.name = "invoices",
          .summary = "List the invoices and credit notes of closed months, or save them",
          .parameters = with_selection(
              {{option, "--save", "Write each as NUMBER.html, beside the statement that proves it",
                "DIR"},
               {flag, "--csv", "Print CSV"},
               excel_flag(),
               json_flag()}),
          .example = "spillway invoices --period 2026-03 --save march",
          .run = from_ledger_or_journal<list_invoices>};
}

}  // namespace spillway::cli
