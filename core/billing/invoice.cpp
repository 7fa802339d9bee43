#include "core/billing/invoice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace spillway {
namespace {

// By what they correct, and under the empty text all else. Late use is no credit, so it is
// invoiced.
std::map<std::string, Money> amounts_in(const Summary& summary) {
  std::map<std::string, Money> sums;
  for (const StatementLine& line : summary.lines)
    sums[line.corrects] = bounded(sums[line.corrects] + line.amount);
  std::map<std::string, Money> amounts;
  for (const auto& [corrects, sum] : sums) {
    Money& amount = amounts[sum < Money{} ? corrects : ""];
    amount = bounded(amount + sum);
  }
  return amounts;
}

Invoice priced(Invoice invoice) {
  invoice.net_cents = in_cents(invoice.amount);
  invoice.tax_cents = tax_on(invoice.net_cents, invoice.tax);
  invoice.gross_cents = invoice.net_cents + invoice.tax_cents;
  return invoice;
}

}  // namespace

std::vector<Invoice> invoices_for(const Statement& statement, const std::optional<Tax>& tax,
                                  const InvoiceOf& earlier) {
  const std::string series = series_of(statement.site, statement.ledger) + "-";
  std::vector<Invoice> invoices;
  for (const auto& [corrects, amount] : amounts_in(statement.summary)) {
    Invoice invoice{.corrects = corrects, .amount = amount, .tax = tax};
    if (!corrects.empty()) {
      const std::size_t start = corrects.starts_with(series) ? series.size() : 0;
      const Invoice first = earlier(corrects.substr(start, 7)).value_or(Invoice{});
      invoice.corrects_invoice = first.number;
      invoice.tax = first.tax;
    }
    invoices.push_back(priced(std::move(invoice)));
  }
  return invoices;
}

std::string invoice_number(std::string_view series, std::int64_t seq) {
  return fmt::format("{}-{:06}", series, seq);
}

std::vector<StatementLine> lines_of(const Invoice& invoice, const Statement& statement) {
  std::vector<StatementLine> lines = statement.summary.lines;
  std::erase_if(lines, [&](const StatementLine& line) {
    const bool has_own =
        std::ranges::count(statement.invoices, line.corrects, &Invoice::corrects) > 0;
    return invoice.corrects != (has_own ? line.corrects : "");
  });
  return lines;
}

bool invoices_add_up(const Statement& statement) {
  const std::string series = series_of(statement.site, statement.ledger);
  const auto follows = [&](const Invoice& invoice, const auto& sum) {
    return invoice.corrects == sum.first && invoice.amount == sum.second &&
           invoice == priced(invoice) && invoice.number == invoice_number(series, invoice.seq);
  };
  return statement.invoices.empty() ||
         std::ranges::equal(statement.invoices, amounts_in(statement.summary), follows);
}

}  // namespace spillway
