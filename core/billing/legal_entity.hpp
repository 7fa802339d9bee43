// Who issues or pays an invoice, and how a tenant says so of itself.
#pragma once

#include <string>

#include "core/crypto/handover.hpp"

namespace spillway {

struct LegalEntity {
  std::string name;
  std::string address;
  std::string tax_id;
  std::string order;  // The payer's order or fund code.
  std::string country;
  bool operator==(const LegalEntity&) const = default;
};
void describe(Json& json, LegalEntity& entity);

struct BillingDetails {
  std::string ledger;
  std::string tenant;
  Timestamp at;
  LegalEntity payer;
};
void describe(Json& json, BillingDetails& details);

Result<void> check_payer(const LegalEntity& payer);
std::string sign_billing_details(const BillingDetails& details, const SecretKey& key);

// The details, if one of the keys signed them for this tenant on this ledger.
Result<BillingDetails> open_billing_details(std::string_view compact, const Lineage& keys,
                                            std::string_view ledger, std::string_view tenant);

}  // namespace spillway
