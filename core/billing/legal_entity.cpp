#include "core/billing/legal_entity.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/input_limits.hpp"
#include "core/base/text.hpp"
#include "core/billing/iso_codes.hpp"

namespace spillway {

Result<void> check_payer(const LegalEntity& payer) {
  if (trimmed(payer.name).empty())
    return fail(Reason::invalid, "an invoice needs a legal name", "give one with --name");
  const auto is_plain = [](std::string_view line) { return printable(line) == line; };
  for (const auto& [what, text] : {std::pair{"name", &payer.name},
                                   {"address", &payer.address},
                                   {"tax id", &payer.tax_id},
                                   {"order", &payer.order}}) {
    const bool is_address = text == &payer.address;
    const std::size_t most = is_address ? limits::reason_bytes : limits::label_bytes;
    if (text->size() <= most && is_utf8(*text) &&
        (is_address ? std::ranges::all_of(split_at(*text, '\n'), is_plain) : is_plain(*text)))
      continue;
    return fail(Reason::invalid, fmt::format("the {} cannot be {}", what, in_quotes(*text)),
                fmt::format("use up to {} bytes of printable UTF-8", most));
  }
  if (payer.country.empty() || parse_country(payer.country) == payer.country) return {};
  return fail(Reason::invalid, in_quotes(payer.country) + " is not a country's code in capitals");
}

std::string sign_billing_details(const BillingDetails& details, const SecretKey& key) {
  return sign_jws(Signed::billing_details, to_json(details), key);
}

Result<BillingDetails> open_billing_details(std::string_view compact, const Lineage& keys,
                                            std::string_view ledger, std::string_view tenant) {
  if (compact.size() > limits::billing_details_bytes) {
    return fail(Reason::too_large, fmt::format("billing details have at most {} bytes",
                                               limits::billing_details_bytes));
  }
  const auto payload = verify_among(keys, Signed::billing_details, compact);
  if (!payload) return fail(payload.error());
  auto details = from_json<BillingDetails>(*payload);
  if (!details) return details;
  if (details->ledger != ledger || details->tenant != tenant)
    return fail(Reason::invalid, "the billing details are those of another tenant or ledger");
  if (auto sound = check_payer(details->payer); !sound) return fail(sound.error());
  return details;
}

void describe(Json& json, LegalEntity& entity) {
  json.field("name", entity.name);
  json.sparse("address", entity.address);
  json.sparse("tax_id", entity.tax_id);
  json.sparse("order", entity.order);
  json.sparse("country", entity.country);
}

void describe(Json& json, BillingDetails& details) {
  json.version(1);
  json.field("ledger", details.ledger);
  json.field("tenant", details.tenant);
  json.field("at", details.at);
  describe(json, details.payer);
}

}  // namespace spillway
