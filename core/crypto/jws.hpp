// Compact JWS (RFC 7515) with EdDSA (RFC 8037), the envelope of everything that a party signs.
#pragma once

#include <string>
#include <string_view>

#include "core/base/error.hpp"
#include "core/crypto/crypto.hpp"

namespace spillway {

// The header's "typ". It keeps a signature made for one purpose from passing for another.
enum class Signed {
  request,
  usage,
  call,
  file_call,
  handover,
  statement,
  pass,
  grant,
  answer,
  head,
  amendment,
  billing_details
};
constexpr auto names_of(Signed) {
  return words("spillway-request+jws", "spillway-usage+jws", "spillway-call+jws",
               "spillway-errand+jws", "spillway-handover+jws", "spillway-statement+jws",
               "spillway-pass+jws", "spillway-grant+jws", "spillway-answer+jws",
               "spillway-head+jws", "spillway-amendment+jws", "spillway-billing+jws");
}

std::string sign_jws(Signed type, std::string_view payload, const SecretKey& key);

// The payload, if `key` signed it as this type.
Result<std::string> verify_jws(Signed type, std::string_view compact, const PublicKey& key);

// Checks no signature: for finding out who claims to have signed, or for text already verified.
struct UnverifiedJws {
  std::string key_id;  // The signer's PublicKey::text().
  std::string payload;
};
Result<UnverifiedJws> peek_jws(Signed type, std::string_view compact);
std::optional<PublicKey> claimed_signer(Signed type, std::string_view compact);

}  // namespace spillway
