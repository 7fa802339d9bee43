// The tax that a site has set. None is ever guessed.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/billing/legal_entity.hpp"

namespace spillway {

struct Tax {
  Money percent;
  std::string name;  // Such as VAT.
  std::string note;
  bool operator==(const Tax&) const = default;
};
void describe(Json& json, Tax& tax);

// It fits a payer that meets all of its conditions. An empty one is met by all.
struct TaxRule {
  Tax tax;
  std::vector<std::string> tenants;
  std::vector<std::string> countries;
  std::optional<bool> has_tax_id;
};

// That of the first rule that fits. There is none if a rule before it might have fitted, had the
// payer named its country.
std::optional<Tax> tax_for(std::span<const TaxRule> rules, const std::string& tenant,
                           const LegalEntity& payer);

// Half a cent goes away from zero.
std::int64_t tax_on(std::int64_t cents, const std::optional<Tax>& tax);

// "2.5%", and from 0 to 100.
Result<Money> parse_percent(std::string_view text);

}  // namespace spillway
