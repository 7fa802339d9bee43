// Signatures and key files.
#include "core/crypto/crypto.hpp"

#include "core/base/base64.hpp"
#include "tests/unit/catch.hpp"

namespace spillway::test {

TEST_CASE("The signature in RFC 8037's appendix verifies") {
  const auto key = ok(PublicKey::from_text("11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"));
  const auto signature = ok(from_base64url(
      "hgyY0il_MGCjP0JzlnLWG1PPOt7-09PGcvMg3AIbQR6dWbhijcNR4ki4iylGjg5BhVsPt9g7sVvpAr_MuM0KAg"));
  const std::string message = "eyJhbGciOiJFZERTQSJ9.RXhhbXBsZSBvZiBFZDI1NTE5IHNpZ25pbmc";
  CHECK(key.verifies(message, signature));
  CHECK_FALSE(key.verifies(message + " ", signature));
}

TEST_CASE("A key file still works after mail or Windows, and the wrong half is named") {
  const SecretKey key = SecretKey::generate();
  std::string mangled = "\xEF\xBB\xBF";
  for (const char each : key.pem()) mangled += each == '\n' ? "\r\n\r\n  " : std::string{each};
  CHECK(ok(SecretKey::from_pem(mangled)).public_key() == key.public_key());
  CHECK(ok(PublicKey::from_pem(key.public_key().pem())) == key.public_key());
  CHECK(has(why(SecretKey::from_pem(key.public_key().pem())), "public key"));
  CHECK(has(why(PublicKey::from_pem(key.pem())), "private key"));
  CHECK_FALSE(PublicKey::from_pem("").has_value());
}

}  // namespace spillway::test
