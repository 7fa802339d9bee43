#include "core/billing/tax.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr Money hundred_percent{100'000'000};

bool allows(const std::vector<std::string>& listed, const std::string& value) {
  return listed.empty() || std::ranges::count(listed, value) > 0;
}

}  // namespace

std::optional<Tax> tax_for(std::span<const TaxRule> rules, const std::string& tenant,
                           const LegalEntity& payer) {
  for (const TaxRule& rule : rules) {
    if (!allows(rule.tenants, tenant) || rule.has_tax_id == payer.tax_id.empty()) continue;
    if (allows(rule.countries, payer.country)) return rule.tax;
    if (payer.country.empty()) break;
  }
  return std::nullopt;
}

std::int64_t tax_on(std::int64_t cents, const std::optional<Tax>& tax) {
  __extension__ using Wide = __int128;
  const Wide scaled = Wide{cents} * tax.value_or(Tax{}).percent.micros;
  const Wide half = (scaled < 0 ? -1 : 1) * hundred_percent.micros / 2;
  return static_cast<std::int64_t>((scaled + half) / hundred_percent.micros);
}

// Without its sign, 0.19 could mean either of two rates.
Result<Money> parse_percent(std::string_view text) {
  text = trimmed(text);
  const auto percent = parse_money(trimmed(text.substr(0, text.find('%'))));
  if (percent && (text == "0" || text.find('%') + 1 == text.size()) && *percent >= Money{} &&
      *percent <= hundred_percent)
    return percent;
  return fail(Reason::invalid, in_quotes(text) + " is not a percentage from 0 to 100",
              "write it like 2.5%");
}

void describe(Json& json, Tax& tax) {
  json.field("percent", tax.percent);
  json.sparse("name", tax.name);
  json.sparse("note", tax.note);
  if (json.reading() && (tax.percent < Money{} || tax.percent > hundred_percent))
    json.refuse("has a rate that is no percentage");
}

}  // namespace spillway
