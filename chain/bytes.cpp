#include "chain/bytes.hpp"

#include <openssl/evp.h>
#include <sodium.h>

#include <algorithm>
#include <stdexcept>

#include "core/base/raw_bytes.hpp"

namespace spillway::chain {
namespace {

constexpr int alphabet = sodium_base64_VARIANT_ORIGINAL;

std::string digest(const char* name, std::string_view bytes) {
  std::string hash(EVP_MAX_MD_SIZE, '\0');
  std::size_t size = 0;
  if (EVP_Q_digest(nullptr, name, nullptr, bytes_of(bytes), bytes.size(), writable(hash), &size) !=
      1)
    throw std::runtime_error{std::string{"this OpenSSL lacks "} + name};
  hash.resize(size);
  return hash;
}

}  // namespace

std::string to_hex(std::string_view bytes) {
  std::string text(bytes.size() * 2, '\0');
  sodium_bin2hex(text.data(), text.size() + 1, bytes_of(bytes), bytes.size());
  return text;
}

std::optional<std::string> from_hex(std::string_view text) {
  std::string bytes(text.size() / 2, '\0');
  if (!text.empty() && sodium_hex2bin(writable(bytes), bytes.size(), text.begin(), text.size(),
                                      nullptr, nullptr, nullptr) != 0)
    return std::nullopt;
  return bytes;
}

std::string to_base64(std::string_view bytes) {
  std::string text(sodium_base64_encoded_len(bytes.size(), alphabet) - 1, '\0');
  sodium_bin2base64(text.data(), text.size() + 1, bytes_of(bytes), bytes.size(), alphabet);
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  // libsodium 1.0.18 reads any byte that is not ASCII as the alphabet's last letter.
  if (std::ranges::any_of(text, [](unsigned char each) { return each >= 0x80; }))
    return std::nullopt;
  std::string bytes(text.size(), '\0');
  std::size_t size = 0;
  if (!text.empty() && sodium_base642bin(writable(bytes), bytes.size(), text.begin(), text.size(),
                                         nullptr, &size, nullptr, alphabet) != 0)
    return std::nullopt;
  bytes.resize(size);
  return bytes;
}

std::string sha256(std::string_view bytes) { return digest("SHA256", bytes); }
std::string ripemd160(std::string_view bytes) { return digest("RIPEMD160", bytes); }

}  // namespace spillway::chain
