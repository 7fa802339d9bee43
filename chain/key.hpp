// An account's secp256k1 key.
#pragma once

#include <string>
#include <string_view>

#include "core/base/error.hpp"
#include "core/crypto/crypto.hpp"

namespace spillway::chain {

class Key {
 public:
  static constexpr std::size_t secret_bytes = 32;

  static Key generate();
  static Result<Key> from_secret(std::string_view bytes);
  static Result<Key> from_file(const std::string& path);  // One that holds `file_text`.

  [[nodiscard]] std::string file_text() const;
  [[nodiscard]] const std::string& public_key() const { return public_key_; }  // Compressed.
  [[nodiscard]] const std::string& address() const { return address_; }

  // ECDSA over the message's SHA-256, as RFC 6979 has it: r, then a low s.
  [[nodiscard]] std::string sign(std::string_view message) const;
  [[nodiscard]] bool signed_this(std::string_view message, std::string_view signature) const;

  // Signs the requests that we make of the chain's jobs. It is the same at every start.
  [[nodiscard]] SecretKey notary() const;

 private:
  Key() = default;

  std::string secret_;
  std::string public_key_;
  std::string address_;
};

}  // namespace spillway::chain
