// What a site signs to close a month, for one tenant or for itself.
#pragma once

#include <string>
#include <vector>

#include "core/billing/tax.hpp"
#include "core/billing/usage.hpp"

namespace spillway {

// The records that are alike in all of its texts. A site's own statement tells only tenants apart.
struct StatementLine {
  std::string kind;  // As `kind_of` has it, or "other" for all that did not get a line.
  std::string tenant;
  std::string project;
  std::string partition;
  std::string corrects;  // A statement's number, or else a period.
  std::string job;       // For a credit, as is the next.
  std::string reason;
  std::int64_t records = 0;
  Quantities quantities;
  Money amount;
  bool operator==(const StatementLine&) const = default;
};

// The sum of a month's records, taken in their order.
struct Summary {
  std::string period;
  std::string tenant;  // Empty for the site's own.
  std::int64_t records = 0;
  std::int64_t first_seq = 0;
  ChainHead last;
  std::string digest;  // The SHA-256 of the one before and of the next record's, both in hex.
  Money total;
  std::vector<StatementLine> lines;
  bool operator==(const Summary&) const = default;

  [[nodiscard]] bool covers(const UsageRecord& record) const {
    return record.period == period && (tenant.empty() || record.tenant == tenant);
  }
  void add(const UsageRecord& record, const std::string& hash);
};
void describe(Json& json, Summary& summary);

// A part of a tenant's statement, rounded and taxed. Below zero it is a credit note.
struct Invoice {
  std::int64_t seq = 0;  // Among the site's invoices and credit notes.
  std::string number;
  std::string corrects;  // As its lines have it.
  std::string corrects_invoice;
  Money amount;
  std::int64_t net_cents = 0;
  std::optional<Tax> tax;  // Unset if the site had set no rate.
  std::int64_t tax_cents = 0;
  std::int64_t gross_cents = 0;
  bool operator==(const Invoice&) const = default;
};
void describe(Json& json, Invoice& invoice);

inline std::string_view kind_of(const Invoice& invoice) {
  return invoice.amount < Money{} ? "credit note" : "invoice";
}

struct Statement {
  std::string ledger;
  std::string site;
  std::int64_t seq = 0;  // Among the site's statements.
  std::string number;
  Timestamp issued_at;
  LegalEntity issuer;
  LegalEntity payer;
  std::string currency;
  Summary summary;  // In JSON its fields stand beside the others.
  Money rounding;   // What takes the total to whole cents.
  std::int64_t total_cents = 0;
  std::vector<std::string> handovers;  // All of the site's.
  std::vector<Invoice> invoices;
  std::string billing_details;  // The tenant's signed ones, if `payer` is from them.
  std::string pay_tax;          // How the tax is to be paid.
};
void describe(Json& json, Statement& statement);

// How the id of a market starts if it is a chain.
inline constexpr std::string_view chain_id_prefix = "chain:";

// A site numbers each market's statements apart: "hilltop", and "hilltop.chain".
std::string series_of(std::string_view site, std::string_view market_id);

// "hilltop-2026-03-acme"
std::string statement_number(std::string_view series, std::string_view period,
                             std::string_view tenant);

// Half a cent goes away from zero.
std::int64_t in_cents(Money amount);
inline constexpr std::int64_t micros_per_cent = 10'000;

// Fills in the number and the rounding.
std::string sign_statement(Statement statement, const SecretKey& key);

// The statement, if one of the keys signed it, or one that they handed over to.
Result<Statement> open_statement(std::string_view compact, Lineage keys);
Result<Statement> peek_statement(std::string_view compact);

}  // namespace spillway
