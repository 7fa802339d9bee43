#include "core/billing/payment.hpp"

#include <fmt/core.h>

namespace spillway {

void describe(Json& json, Payment& payment) {
  json.field("id", payment.id);
  json.field("at", payment.at);
  json.field("party", payment.party);
  json.field("kind", payment.kind);
  json.sparse("reversal", payment.is_reversal);
  json.field("gain", payment.gain);
  json.field("currency", payment.currency);
  json.field("reference", payment.reference);
  json.sparse("other", payment.other);
  json.sparse("reason", payment.reason);
}

std::string in_words(const Payment& payment) {
  const char* way = (payment.gain < Money{}) != payment.is_reversal ? " to " : " from ";
  return fmt::format("{}{}{}{}", payment.is_reversal ? "reversed " : "", name_of(payment.kind),
                     payment.other.empty() ? "" : way, payment.other);
}

}  // namespace spillway
