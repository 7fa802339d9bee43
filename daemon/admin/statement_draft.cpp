#include "daemon/admin/statement_draft.hpp"

#include <algorithm>

#include "core/billing/invoice.hpp"

namespace spillway {
namespace {

// Of a tenant that has left, the site has only the ledger's word.
Lineage keys_for(const StatementOrder& order, const Site& site) {
  const std::string& tenant = order.summary.tenant;
  const auto& pinned = site.retired_keys.contains(tenant) ? site.retired_keys : site.tenant_keys;
  if (!pinned.contains(tenant))
    return {claimed_signer(Signed::billing_details, order.billing_details).value_or(PublicKey{})};
  Lineage keys{pinned.at(tenant)};
  std::ignore = extend(keys, order.handovers);
  return keys;
}

void name_payer(Statement& statement, const StatementOrder& order, const Site& site) {
  const std::string& tenant = order.summary.tenant;
  if (site.config.tenants.contains(tenant))
    statement.payer = site.config.tenants.at(tenant).billing;
  if (statement.payer.name.empty()) statement.payer.name = tenant;
  auto own =
      open_billing_details(order.billing_details, keys_for(order, site), statement.ledger, tenant);
  if (!own) return;
  // What the site knows of a payer in another country is out of date.
  const bool has_moved = !own->payer.country.empty() && !statement.payer.country.empty() &&
                         own->payer.country != statement.payer.country;
  for (const auto field :
       {&LegalEntity::address, &LegalEntity::country, &LegalEntity::tax_id, &LegalEntity::order}) {
    if (!has_moved && (own->payer.*field).empty()) own->payer.*field = statement.payer.*field;
  }
  statement.payer = std::move(own->payer);
  statement.billing_details = order.billing_details;
}

// The statements are the only count, so whatever brings them back also continues the series.
std::int64_t last_invoice(Journal& journal, const std::string& market) {
  for (std::int64_t seq = journal.statement_count(market); seq > 0; --seq) {
    const Statement earlier =
        intact(peek_statement(journal.statements_after(market, seq - 1).at(0)));
    if (!earlier.invoices.empty()) return earlier.invoices.back().seq;
  }
  return 0;
}

}  // namespace

void describe(Json& json, StatementOrder& order) {
  describe(json, order.summary);
  json.sparse("billing_details", order.billing_details);
  json.sparse("handovers", order.handovers);
}

Statement draft_statement(Statement blank, const StatementOrder& order, const Site& site,
                          Journal& journal, const std::string& market) {
  const Config& config = site.config;
  const std::string& tenant = order.summary.tenant;
  Statement statement = std::move(blank);
  statement.site = config.site.name;
  statement.summary = order.summary;
  statement.issuer = config.billing;
  if (statement.issuer.name.empty()) statement.issuer.name = config.site.name;
  if (tenant.empty()) return statement;

  name_payer(statement, order, site);
  statement.pay_tax = config.pay_tax;
  const auto invoice_of = [&](const std::string& period) -> std::optional<Invoice> {
    const auto compact = journal.statement(market, period, tenant);
    const auto all = compact ? intact(peek_statement(*compact)).invoices : std::vector<Invoice>{};
    const auto found = std::ranges::find(all, "", &Invoice::corrects);
    return found == all.end() ? std::nullopt : std::optional{*found};
  };
  statement.invoices =
      invoices_for(statement, tax_for(config.tax_rules, tenant, statement.payer), invoice_of);
  for (std::int64_t seq = last_invoice(journal, market); Invoice& invoice : statement.invoices) {
    invoice.seq = ++seq;
    invoice.number = invoice_number(series_of(statement.site, statement.ledger), seq);
  }
  return statement;
}

}  // namespace spillway
