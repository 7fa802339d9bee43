#include "finance/statement_page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/billing/invoice.hpp"

namespace spillway::finance {
namespace {

constexpr const char* style = R"(
@page { margin: 18mm; }
body { font: 10.5pt/1.45 system-ui, sans-serif; color: #17212b; max-width: 50rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 22pt; margin: 0; } h2 { font-size: 8.5pt; letter-spacing: .06em; text-transform: uppercase; color: #55626f; margin: 0 0 .3rem; }
header, .parties { display: flex; justify-content: space-between; gap: 2rem; margin-bottom: 2rem; }
.parties > div { flex: 1; } p { margin: 0; overflow-wrap: anywhere; }
dl { display: grid; grid-template-columns: auto 1fr; gap: .1rem 1rem; margin: 0; } dt { color: #55626f; } dd { margin: 0; overflow-wrap: anywhere; }
table { width: 100%; border-collapse: collapse; margin-bottom: 1rem; font-variant-numeric: tabular-nums; }
th, td { padding: .45rem .5rem; text-align: right; vertical-align: top; white-space: nowrap; } tr { break-inside: avoid; }
th:first-child, td:first-child { text-align: left; padding-left: 0; white-space: normal; overflow-wrap: anywhere; }
th:last-child, td:last-child { padding-right: 0; }
thead th { font-size: 9pt; border-bottom: 1.5px solid; } tbody td { border-bottom: 1px solid #dde3e8; } small { display: block; color: #55626f; }
.total > * { font-size: 13pt; font-weight: 700; border-top: 1.5px solid; } tfoot { display: table-row-group; } tfoot th { font-weight: 400; }
footer { margin-top: 2.5rem; font-size: 8.5pt; break-inside: avoid; } footer p { margin-top: .6rem; color: #55626f; }
.terms p { margin-bottom: .5rem; }
@media screen and (max-width: 40rem) {
body { font-size: 16px; margin: 1rem auto; } h2, thead th, footer, small { font-size: 13px; }
header, .parties { flex-direction: column; gap: 1rem; margin-bottom: 1.5rem; }
thead { display: none; } tr { display: flex; flex-wrap: wrap; justify-content: space-between; } tbody tr { border-bottom: 1px solid #dde3e8; padding: .4rem 0; }
tbody td { border: 0; padding: .1rem 0; flex: 1 0 100%; display: flex; justify-content: space-between; } tbody td:first-child { display: block; font-weight: 600; } small { font-weight: 400; }
td[data-unit]::before { content: attr(data-unit); color: #55626f; } td:empty { display: none; } tfoot th { flex: 1; }
}
)";

std::string escaped(std::string_view text) {
  std::string html;
  for (const std::string_view line : split_at(text, '\n')) {
    if (!html.empty()) html += "<br>";
    for (const char each : printable(line)) {
      html += std::string_view{"&<>\"'"}.contains(each) ? fmt::format("&#{};", int{each})
                                                        : std::string{each};
    }
  }
  return html;
}

std::string party(std::string_view heading, const LegalEntity& entity) {
  const auto labelled = [](std::string_view label, const std::string& value) {
    return value.empty() ? "" : fmt::format("<p>{}{}</p>", label, escaped(value));
  };
  return fmt::format("<div><h2>{}</h2><p><b>{}</b></p>{}{}{}{}</div>", heading,
                     escaped(entity.name), labelled("", entity.address),
                     labelled("Country: ", entity.country), labelled("Tax ID: ", entity.tax_id),
                     labelled("Order or fund: ", entity.order));
}

std::string hours(std::int64_t seconds, std::int64_t per_unit = 1) {
  return seconds == 0 ? ""
                      : fmt::format("{:.3f}", static_cast<double>(seconds) /
                                                  static_cast<double>(3600 * per_unit));
}

std::string row(const StatementLine& line, const Statement& statement) {
  const bool for_tenant = !statement.summary.tenant.empty();
  std::string title = line.kind == "usage" ? "Usage" : "Correction";
  if (line.kind == "credit") title = line.job.empty() ? "Credits" : "Credit for job " + line.job;
  if (line.kind == "other") title = "All other records";
  if (!for_tenant && !line.tenant.empty()) title += " of " + line.tenant;
  if (!line.partition.empty() && line.job.empty()) title += " in partition " + line.partition;
  std::vector<std::string> notes;
  if (!line.project.empty()) notes.push_back("Project " + line.project);
  if (!line.corrects.empty()) notes.push_back("Corrects " + line.corrects);
  if (!line.reason.empty()) notes.push_back(line.reason);
  const Quantities& used = line.quantities;
  return fmt::format(
      "<tr><td>{}<small>{}</small></td><td data-unit='CPU-hours'>{}</td><td "
      "data-unit='GiB-hours'>{}</td>"
      "<td data-unit='GPU-hours'>{}</td><td data-unit='{}'>{}</td></tr>\n",
      escaped(title), escaped(fmt::to_string(fmt::join(notes, " · "))), hours(used.cpu_seconds),
      hours(used.memory_mib_seconds, 1024), hours(gpu_count({.gpus = used.gpu_seconds})),
      escaped(statement.currency), to_string(line.amount));
}

std::string fact(std::string_view label, std::string_view value) {
  return value.empty() ? "" : fmt::format("<dt>{}</dt><dd>{}</dd>", label, escaped(value));
}

std::string sum(std::string_view label, const std::string& figure, bool is_last = false) {
  return fmt::format("<tr{}><th colspan=\"4\">{}</th><td>{}</td></tr>\n",
                     is_last ? " class=\"total\"" : "", escaped(label), figure);
}

std::string paragraph(std::string_view text) {
  return text.empty() ? "" : fmt::format("<p>{}</p>", escaped(text));
}

// What differs between a statement and an invoice. The last three are HTML.
struct Parts {
  std::string title;
  std::string number;
  std::vector<StatementLine> lines;
  std::string facts;
  std::string sums;
  std::string terms;
};

std::string tax_terms(const Statement& statement, const Invoice& invoice) {
  if (!invoice.tax) {
    return paragraph(invoice.corrects.empty()
                         ? "The site has set no tax rate for this payer, so no tax is included."
                         : "What this corrects had no tax rate, so no tax is included.");
  }
  const std::string tax =
      fmt::format("The tax of {} {}", cents_text(std::abs(invoice.tax_cents)), statement.currency);
  std::string terms = paragraph(invoice.tax->note);
  if (invoice.tax_cents < 0)
    terms += paragraph(tax + " is due back from " + statement.issuer.name + ".");
  if (invoice.tax_cents > 0)
    terms +=
        paragraph(tax + " is due to " + statement.issuer.name + ".") + paragraph(statement.pay_tax);
  return terms;
}

std::string page(const Statement& statement, std::string_view compact, Parts parts) {
  const Summary& summary = statement.summary;
  const bool for_tenant = !summary.tenant.empty();
  std::ranges::stable_sort(parts.lines, {}, [](const StatementLine& line) {
    return std::tuple{line.kind != "usage", line.kind, line.tenant, line.project, line.partition};
  });
  std::string rows;
  for (const StatementLine& line : parts.lines) rows += row(line, statement);
  const auto day = [](Timestamp time) { return to_rfc3339(time).substr(0, 10); };
  return fmt::format(
      R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title} {number}</title><style>{style}</style></head><body>
<header><h1>{title}</h1><dl><dt>Number</dt><dd>{number}</dd><dt>Period</dt><dd>{from} to {to} (UTC)</dd><dt>Issued</dt><dd>{issued}</dd>{facts}</dl></header>
<div class="parties">{issuer}{payer}</div>
<table><thead><tr><th>Item</th><th>CPU-hours</th><th>GiB-hours</th><th>GPU-hours</th><th>{currency}</th></tr></thead>
<tbody>
{rows}</tbody>
<tfoot>{sums}</tfoot></table>
<div class="terms">{terms}</div>
<footer><h2>Evidence</h2><dl><dt>Records</dt><dd>{records}{span}, of site {site} on ledger {ledger}</dd>
<dt>Last hash</dt><dd>{hash}</dd><dt>Digest</dt><dd>{digest}</dd><dt>Signed statement</dt><dd>SHA-256 {own}</dd></dl>
<p>This page is a rendering. The signed statement is the evidence: <code>spillway usage verify RECORDS --statement STATEMENT --key SITE.pub</code></p></footer>
</body></html>
)",
      fmt::arg("number", escaped(parts.number)), fmt::arg("style", style),
      fmt::arg("title", parts.title), fmt::arg("from", summary.period + "-01"),
      fmt::arg("to", day(end_of_period(summary.period) - Seconds{1})),
      fmt::arg("issued", day(statement.issued_at)),
      fmt::arg("issuer", party("Issued by", statement.issuer)),
      fmt::arg("payer", for_tenant ? party("Payer", statement.payer) : ""),
      fmt::arg("currency", escaped(statement.currency)), fmt::arg("rows", rows),
      fmt::arg("facts", parts.facts), fmt::arg("sums", parts.sums), fmt::arg("terms", parts.terms),
      fmt::arg("records", summary.records),
      fmt::arg("span", summary.records == 0 ? ""
                                            : fmt::format(", from seq {} to {}", summary.first_seq,
                                                          summary.last.seq)),
      fmt::arg("site", escaped(statement.site)), fmt::arg("ledger", escaped(statement.ledger)),
      fmt::arg("hash", escaped(summary.last.hash)), fmt::arg("digest", escaped(summary.digest)),
      fmt::arg("own", sha256_hex(compact)));
}

}  // namespace

std::string_view statement_style() { return style; }

std::string cents_text(std::int64_t cents) {
  std::string whole = std::to_string(std::abs(cents / 100));
  for (auto at = std::ssize(whole) - 3; at > 0; at -= 3) whole.insert(whole.begin() + at, ',');
  return fmt::format("{}{}.{:02}", cents < 0 ? "-" : "", whole, std::abs(cents % 100));
}

std::string percent_text(Money percent) {
  std::string text = to_string(percent);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string rate_text(const std::optional<Tax>& tax) {
  return tax ? percent_text(tax->percent) + "%" : "not set";
}

std::string statement_page(const Statement& statement, std::string_view compact) {
  const Summary& summary = statement.summary;
  std::string facts;
  for (const Invoice& invoice : statement.invoices)
    facts += fact(invoice.amount < Money{} ? "Credit note" : "Invoice", invoice.number);
  return page(statement, compact,
              {summary.tenant.empty() ? "Revenue statement" : "Statement", statement.number,
               summary.lines, facts,
               sum("Sum of the signed records", to_string(summary.total)) +
                   sum("Rounding", to_string(statement.rounding)) +
                   sum("Total in " + statement.currency, cents_text(statement.total_cents), true),
               paragraph("The market settles the sum from prepaid credit. This is no request for "
                         "payment, and it includes no tax.")});
}

std::string invoice_page(const Statement& statement, const Invoice& invoice,
                         std::string_view compact) {
  const bool is_credit = invoice.amount < Money{};
  const bool is_on_chain = statement.ledger.starts_with(chain_id_prefix);
  const Tax tax = invoice.tax.value_or(Tax{});
  const std::string net = fmt::format("The net amount of {} {}",
                                      cents_text(std::abs(invoice.net_cents)), statement.currency);
  const char* credited = is_on_chain ? " is due back from the site."
                                     : " was given back to the payer's credit on the market.";
  std::string terms =
      paragraph(net + (is_credit ? credited
                                 : " is settled from credit prepaid through the market. The "
                                   "payer's account there shows any part that is unpaid."));
  terms += tax_terms(statement, invoice);
  if (statement.invoices.size() > 1) {
    terms += paragraph(fmt::format(
        "With the month's other {} document(s), it adds up to the statement's {} {}.",
        statement.invoices.size() - 1, to_string(statement.summary.total), statement.currency));
  }
  return page(
      statement, compact,
      {is_credit ? "Credit note" : "Invoice", invoice.number, lines_of(invoice, statement),
       fact("Corrects",
            invoice.corrects_invoice.empty() ? invoice.corrects : invoice.corrects_invoice) +
           fact("Statement", statement.number),
       sum("Sum of the signed records", to_string(invoice.amount)) +
           sum("Rounding", to_string(Money{invoice.net_cents * micros_per_cent} - invoice.amount)) +
           sum("Net", cents_text(invoice.net_cents)) +
           (invoice.tax
                ? sum(fmt::format("{} at {}", tax.name.empty() ? "Tax" : tax.name, rate_text(tax)),
                      cents_text(invoice.tax_cents))
                : sum("Tax", "no rate set")) +
           sum("Gross in " + statement.currency, cents_text(invoice.gross_cents), true),
       terms});
}

}  // namespace spillway::finance
