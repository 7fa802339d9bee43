#include "core/crypto/crypto.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <sodium.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

#include "core/base/json.hpp"
#include "core/base/raw_bytes.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

using RawKey = std::array<unsigned char, 32>;
using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Pkey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

[[gnu::constructor]] void start_sodium() {
  if (sodium_init() < 0) std::abort();
}

std::string to_hex(std::span<const unsigned char> bytes) {
  std::string hex(bytes.size() * 2, '\0');
  sodium_bin2hex(hex.data(), hex.size() + 1, bytes.data(), bytes.size());
  return hex;
}

RawKey sha256(std::string_view data) {
  RawKey hash{};
  SHA256(bytes_of(data), data.size(), hash.data());  // Unlike libsodium's, it uses the CPU's own.
  return hash;
}

template <class Read, class Extract>
std::optional<RawKey> read_pem(std::string_view pem, Read read, Extract extract) {
  // OpenSSL gives up at a blank or indented line, which mail and editors leave in pasted keys.
  std::string tidy;
  for (std::string_view rest = without_bom(pem); !rest.empty();) {
    const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size() - 1) + 1;
    if (const auto line = trimmed(rest.substr(0, end)); !line.empty()) (tidy += line) += '\n';
    rest.remove_prefix(end);
  }
  const Bio source{BIO_new_mem_buf(tidy.c_str(), -1), BIO_free};
  pem_password_cb* const never_ask = [](char*, int, int, void*) { return -1; };
  const Pkey key{read(source.get(), nullptr, never_ask, nullptr), EVP_PKEY_free};
  RawKey raw{};
  std::size_t size = raw.size();
  const bool good =
      key && EVP_PKEY_is_a(key.get(), "ED25519") && extract(key.get(), raw.data(), &size) == 1;
  ERR_clear_error();
  return good ? std::optional{raw} : std::nullopt;
}

template <class Write>
std::string write_pem(EVP_PKEY* made, Write write) {
  const Pkey key{made, EVP_PKEY_free};
  const Bio sink{BIO_new(BIO_s_mem()), BIO_free};
  write(sink.get(), key.get());
  char* text = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(sink.get(), &text));
  return {text, size};
}

}  // namespace

Result<PublicKey> PublicKey::from_pem(std::string_view pem) {
  if (pem.contains("PRIVATE KEY")) {
    return fail(Reason::invalid, "this is a private key, which should stay with its owner",
                "give the public one, whose name ends in .pub");
  }
  const auto raw = read_pem(pem, PEM_read_bio_PUBKEY, EVP_PKEY_get_raw_public_key);
  if (!raw) {
    return fail(Reason::invalid, "this is not an Ed25519 public key in PEM form, saved as UTF-8",
                "give the .pub file that 'spillway key new' wrote, unchanged");
  }
  PublicKey key;
  key.bytes_ = *raw;
  return key;
}

Result<PublicKey> PublicKey::from_text(std::string_view text) {
  const auto raw = from_base64url(text);
  PublicKey key;
  if (!raw || raw->size() != key.bytes_.size()) {
    return fail(Reason::invalid, "a public key is 32 bytes in base64url");
  }
  std::ranges::copy(*raw, key.bytes_.begin());
  return key;
}

void describe(Json& json, PublicKey& key) {
  std::string text = json.reading() ? "" : key.text();
  json.scalar(text);
  if (!json.reading()) return;
  const auto read = PublicKey::from_text(text);
  if (!read) json.refuse("is wrong: " + to_string(read.error()));
  key = *read;
}

std::string PublicKey::pem() const {
  return write_pem(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, bytes_.data(), bytes_.size()),
      PEM_write_bio_PUBKEY);
}

std::string PublicKey::text() const {
  return to_base64url({reinterpret_cast<const char*>(bytes_.data()), bytes_.size()});
}

bool PublicKey::verifies(std::string_view message, std::string_view signature) const {
  return signature.size() == crypto_sign_BYTES &&
         crypto_sign_verify_detached(bytes_of(signature), bytes_of(message), message.size(),
                                     bytes_.data()) == 0;
}

Result<std::string> PublicKey::seal(std::string_view message) const {
  RawKey receiver{};
  std::string sealed(message.size() + crypto_box_SEALBYTES, '\0');
  if (crypto_sign_ed25519_pk_to_curve25519(receiver.data(), bytes_.data()) != 0 ||
      crypto_box_seal(writable(sealed), bytes_of(message), message.size(), receiver.data()) != 0) {
    return fail(Reason::invalid, "nothing can be sealed to the key " + text());
  }
  return sealed;
}

SecretKey::SecretKey(const RawKey& seed) {
  RawKey unused{};
  crypto_sign_seed_keypair(unused.data(), bytes_.data(), seed.data());
}

SecretKey SecretKey::generate() {
  RawKey seed{};
  randombytes_buf(seed.data(), seed.size());
  return SecretKey{seed};
}

SecretKey SecretKey::from_seed(std::string_view any_text) { return SecretKey{sha256(any_text)}; }

Result<SecretKey> SecretKey::from_pem(std::string_view pem) {
  if (pem.contains("BEGIN PUBLIC KEY") && !pem.contains("PRIVATE KEY")) {
    return fail(Reason::invalid, "this is a public key, which cannot sign",
                "give the private one, whose name has no .pub");
  }
  const auto seed = read_pem(pem, PEM_read_bio_PrivateKey, EVP_PKEY_get_raw_private_key);
  if (!seed) {
    return fail(Reason::invalid,
                "this is not an Ed25519 private key in PEM form, saved as UTF-8 with no passphrase",
                "give the file that 'spillway key new' wrote, unchanged");
  }
  return SecretKey{*seed};
}

std::string SecretKey::pem() const {
  RawKey seed{};
  crypto_sign_ed25519_sk_to_seed(seed.data(), bytes_.data());
  return write_pem(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, seed.data(), seed.size()),
      [](BIO* sink, EVP_PKEY* key) {
        PEM_write_bio_PKCS8PrivateKey(sink, key, nullptr, nullptr, 0, nullptr, nullptr);
      });
}

PublicKey SecretKey::public_key() const {
  PublicKey key;
  crypto_sign_ed25519_sk_to_pk(key.bytes_.data(), bytes_.data());
  return key;
}

std::string SecretKey::sign(std::string_view message) const {
  std::string signature(crypto_sign_BYTES, '\0');
  crypto_sign_detached(writable(signature), nullptr, bytes_of(message), message.size(),
                       bytes_.data());
  return signature;
}

std::optional<std::string> SecretKey::unseal(std::string_view sealed) const {
  if (sealed.size() < crypto_box_SEALBYTES) return std::nullopt;
  RawKey secret{};
  RawKey receiver{};
  crypto_sign_ed25519_sk_to_curve25519(secret.data(), bytes_.data());
  crypto_scalarmult_base(receiver.data(), secret.data());
  std::string message(sealed.size() - crypto_box_SEALBYTES, '\0');
  if (crypto_box_seal_open(writable(message), bytes_of(sealed), sealed.size(), receiver.data(),
                           secret.data()) != 0) {
    return std::nullopt;
  }
  return message;
}

std::string sha256_hex(std::string_view data) { return to_hex(sha256(data)); }

bool is_sha256(std::string_view hex) {
  return hex.size() == 64 && hex.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string random_hex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  randombytes_buf(random.data(), random.size());
  return to_hex(random);
}

}  // namespace spillway
