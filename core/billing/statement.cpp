#include "core/billing/statement.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/input_limits.hpp"
#include "core/billing/invoice.hpp"
#include "core/crypto/peek.hpp"

namespace spillway {
namespace {

auto texts_of(const StatementLine& line) {
  return std::tie(line.kind, line.tenant, line.project, line.partition, line.corrects, line.job,
                  line.reason);
}

StatementLine line_for(const UsageRecord& record, bool for_tenant) {
  StatementLine line{.kind = std::string{kind_of(record)}, .tenant = record.tenant};
  if (!for_tenant) return line;
  line.project = record.project;
  line.partition = record.partition;
  if (const auto& corrects = record.corrects)
    line.corrects = corrects->statement.empty() ? corrects->period : corrects->statement;
  if (record.credit) {
    line.job = record.job;
    line.reason = record.credit->reason;
  }
  return line;
}

}  // namespace

void Summary::add(const UsageRecord& record, const std::string& hash) {
  if (records++ == 0) first_seq = record.seq;
  last = {record.seq, hash};
  digest = sha256_hex(digest + hash);
  total = bounded(total + record.amount);

  StatementLine wanted = line_for(record, !tenant.empty());
  const auto find = [&] { return std::ranges::find(lines, texts_of(wanted), texts_of); };
  if (find() == lines.end() && lines.size() + 1 >= limits::statement_lines)
    wanted = {.kind = "other"};
  const auto found = find();
  StatementLine& line = found == lines.end() ? lines.emplace_back(std::move(wanted)) : *found;
  ++line.records;
  line.quantities = std::move(line.quantities) + record.quantities;
  line.amount = bounded(line.amount + record.amount);
}

std::string series_of(std::string_view site, std::string_view market_id) {
  return fmt::format("{}{}", site, market_id.starts_with(chain_id_prefix) ? ".chain" : "");
}

std::string statement_number(std::string_view series, std::string_view period,
                             std::string_view tenant) {
  return fmt::format("{}-{}{}{}", series, period, tenant.empty() ? "" : "-", tenant);
}

std::int64_t in_cents(Money amount) {
  return (amount.micros + (amount < Money{} ? -1 : 1) * micros_per_cent / 2) / micros_per_cent;
}

std::string sign_statement(Statement statement, const SecretKey& key) {
  const Summary& summary = statement.summary;
  statement.number =
      statement_number(series_of(statement.site, statement.ledger), summary.period, summary.tenant);
  statement.total_cents = in_cents(summary.total);
  statement.rounding = Money{statement.total_cents * micros_per_cent} - summary.total;
  return sign_jws(Signed::statement, to_json(statement), key);
}

Result<Statement> peek_statement(std::string_view compact) {
  if (compact.size() > limits::statement_bytes) {
    return fail(Reason::too_large,
                fmt::format("a statement has at most {} bytes", limits::statement_bytes));
  }
  return peek_as<Statement>(Signed::statement, compact);
}

Result<Statement> open_statement(std::string_view compact, Lineage keys) {
  auto statement = peek_statement(compact);
  if (!statement) return statement;
  if (auto followed = extend(keys, statement->handovers); !followed) return fail(followed.error());
  if (auto payload = verify_among(keys, Signed::statement, compact); !payload)
    return fail(payload.error());
  if (!invoices_add_up(*statement))
    return fail(Reason::invalid, "its invoices do not follow from its lines");
  const Money total = statement->summary.total;
  if (statement->total_cents == in_cents(total) &&
      (total + statement->rounding).micros == in_cents(total) * micros_per_cent)
    return statement;
  return fail(Reason::invalid, "its total in cents does not follow from its total");
}

void describe(Json& json, Invoice& invoice) {
  json.field("seq", invoice.seq);
  json.field("number", invoice.number);
  json.sparse("corrects", invoice.corrects);
  json.sparse("corrects_invoice", invoice.corrects_invoice);
  json.field("amount", invoice.amount);
  json.field("net_cents", invoice.net_cents);
  json.field("tax", invoice.tax);
  json.field("tax_cents", invoice.tax_cents);
  json.field("gross_cents", invoice.gross_cents);
  const auto is_sane = [](std::int64_t cents) {
    constexpr std::int64_t most = 2 * money_max.micros / micros_per_cent;
    return -most <= cents && cents <= most;
  };
  if (json.reading() &&
      !std::ranges::all_of(std::array{invoice.net_cents, invoice.tax_cents, invoice.gross_cents},
                           is_sane))
    json.refuse("has an amount that is out of range");
}

static void describe(Json& json, StatementLine& line) {
  json.field("kind", line.kind);
  json.sparse("tenant", line.tenant);
  json.sparse("project", line.project);
  json.sparse("partition", line.partition);
  json.sparse("corrects", line.corrects);
  json.sparse("job", line.job);
  json.sparse("reason", line.reason);
  json.field("records", line.records);
  describe(json, line.quantities);
  json.field("amount", line.amount);
}

void describe(Json& json, Summary& summary) {
  json.field("period", summary.period);
  json.field("tenant", summary.tenant);
  json.field("records", summary.records);
  json.field("first_seq", summary.first_seq);
  json.field("last_seq", summary.last.seq);
  json.field("last_hash", summary.last.hash);
  json.field("digest", summary.digest);
  json.field("lines", summary.lines);
  json.field("total", summary.total);
  if (json.reading() && !start_of_period(summary.period))
    json.refuse("has a period that is no month");
}

void describe(Json& json, Statement& statement) {
  json.version(1);
  json.field("number", statement.number);
  json.field("ledger", statement.ledger);
  json.field("site", statement.site);
  json.field("seq", statement.seq);
  json.field("issued_at", statement.issued_at);
  json.field("issuer", statement.issuer);
  json.field("payer", statement.payer);
  json.field("currency", statement.currency);
  describe(json, statement.summary);
  json.field("rounding", statement.rounding);
  json.field("total_cents", statement.total_cents);
  json.sparse("handovers", statement.handovers);
  json.sparse("invoices", statement.invoices);
  json.sparse("billing_details", statement.billing_details);
  json.sparse("pay_tax", statement.pay_tax);
}

}  // namespace spillway
