#include "core/billing/signed_head.hpp"

#include <fmt/core.h>

#include "core/base/input_limits.hpp"
#include "core/crypto/jws.hpp"
#include "core/crypto/peek.hpp"

namespace spillway {

void describe(Json& json, SignedHead& head) {
  json.version(1);
  json.field("ledger", head.ledger);
  json.field("site", head.site);
  json.field("tenant", head.tenant);
  json.field("at", head.at);
  json.field("last_seq", head.last.seq);
  json.field("last_hash", head.last.hash);
  json.field("open_months", head.open_months);
  json.sparse("handovers", head.handovers);
}

std::string sign_head(const SignedHead& head, const SecretKey& key) {
  return sign_jws(Signed::head, to_json(head), key);
}

Result<SignedHead> peek_head(std::string_view compact) {
  if (compact.size() > limits::usage_record_bytes) {
    return fail(Reason::too_large,
                fmt::format("a head has at most {} bytes", limits::usage_record_bytes));
  }
  return peek_as<SignedHead>(Signed::head, compact);
}

Result<SignedHead> open_head(std::string_view compact, Lineage keys) {
  auto head = peek_head(compact);
  if (!head) return head;
  if (auto followed = extend(keys, head->handovers); !followed) return fail(followed.error());
  const auto payload = verify_among(keys, Signed::head, compact);
  return payload ? head : fail(payload.error());
}

}  // namespace spillway
