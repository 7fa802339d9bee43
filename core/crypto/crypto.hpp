// Ed25519 keys, hashes and random text.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/base64.hpp"

namespace spillway {

class Json;

class PublicKey {
 public:
  static Result<PublicKey> from_pem(std::string_view pem);    // SPKI
  static Result<PublicKey> from_text(std::string_view text);  // What `text` returns.

  [[nodiscard]] std::string pem() const;
  // The 32 bytes in base64url, as in a JWK's "x". It is the key's id and its form in JSON.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool verifies(std::string_view message, std::string_view signature) const;
  // Encrypts so that only this key's owner can read: libsodium's sealed box, to the key's X25519
  // form.
  [[nodiscard]] Result<std::string> seal(std::string_view message) const;

  bool operator==(const PublicKey&) const = default;

 private:
  friend class SecretKey;
  std::array<unsigned char, 32> bytes_{};
};
void describe(Json& json, PublicKey& key);

class SecretKey {
 public:
  static SecretKey generate();
  static SecretKey from_seed(std::string_view any_text);    // For repeatable simulations.
  static Result<SecretKey> from_pem(std::string_view pem);  // PKCS#8, without a passphrase

  [[nodiscard]] std::string pem() const;
  [[nodiscard]] PublicKey public_key() const;
  [[nodiscard]] std::string sign(std::string_view message) const;
  [[nodiscard]] std::optional<std::string> unseal(std::string_view sealed) const;

 private:
  explicit SecretKey(const std::array<unsigned char, 32>& seed);
  std::array<unsigned char, 64> bytes_{};
};

std::string sha256_hex(std::string_view data);
bool is_sha256(std::string_view hex);
std::string random_hex(std::size_t bytes);

// Names a request between the site and the market: the SHA-256, in hex, of its signed text. A job's
// id cannot do that, since it is only the market's word.
using Digest = std::string;
inline Digest digest_of(std::string_view signed_request) { return sha256_hex(signed_request); }

}  // namespace spillway
