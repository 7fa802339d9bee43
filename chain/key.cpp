#include "chain/key.hpp"

#include <fmt/format.h>
#include <secp256k1.h>

#include <memory>
#include <stdexcept>

#include "adapters/files/files.hpp"
#include "chain/address.hpp"
#include "chain/bytes.hpp"
#include "core/base/input_limits.hpp"
#include "core/base/json.hpp"
#include "core/base/raw_bytes.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

constexpr std::size_t public_key_bytes = 33;
constexpr std::size_t signature_bytes = 64;

std::string random_secret() { return *from_hex(random_hex(Key::secret_bytes)); }

const secp256k1_context* context() {
  static const auto shared = [] {
    std::unique_ptr<secp256k1_context, void (*)(secp256k1_context*)> made{
        secp256k1_context_create(SECP256K1_CONTEXT_NONE), secp256k1_context_destroy};
    if (!secp256k1_context_randomize(made.get(), bytes_of(random_secret())))
      throw std::runtime_error{"libsecp256k1 cannot start"};
    return made;
  }();
  return shared.get();
}

struct KeyFile {
  std::string address;  // For people, and to show damage.
  std::string secret;
};
void describe(Json& json, KeyFile& file) {
  json.version(1);
  json.field("address", file.address);
  json.field("secp256k1", file.secret);
}

}  // namespace

Key Key::generate() { return from_secret(random_secret()).value(); }

Result<Key> Key::from_secret(std::string_view bytes) {
  secp256k1_pubkey point{};
  if (bytes.size() != secret_bytes ||
      !secp256k1_ec_pubkey_create(context(), &point, bytes_of(bytes)))
    return fail(Reason::invalid, "that is not a secp256k1 private key", "export the key again");
  Key key;
  key.secret_ = bytes;
  std::size_t size = public_key_bytes;
  key.public_key_.resize(size);
  secp256k1_ec_pubkey_serialize(context(), writable(key.public_key_), &size, &point,
                                SECP256K1_EC_COMPRESSED);
  key.address_ = address_of(key.public_key_);
  return key;
}

Result<Key> Key::from_file(const std::string& path) {
  const auto text = read_file(path, limits::key_file_bytes);
  if (!text) return fail(text.error());
  // The parser's words could quote the secret.
  const auto file = from_json<KeyFile>(without_bom(*text));
  if (!file) {
    return fail(
        Reason::invalid, fmt::format("{} is damaged, or not a chain key of this version", path),
        "make one with 'spillway chain new-key', or a wallet's with 'spillway chain import-key'");
  }
  auto key = from_secret(from_hex(trimmed(file->secret)).value_or(""));
  if (key && key->address() == lower_case(trimmed(file->address))) return key;
  return fail(Reason::invalid, fmt::format("the key in {} is not that of its address", path),
              "restore the file from a backup");
}

std::string Key::file_text() const {
  return to_json(KeyFile{address_, to_hex(secret_)}, Layout::indented) + "\n";
}

std::string Key::sign(std::string_view message) const {
  secp256k1_ecdsa_signature signature{};
  if (!secp256k1_ecdsa_sign(context(), &signature, bytes_of(sha256(message)), bytes_of(secret_),
                            nullptr, nullptr))
    throw std::logic_error{"a checked key cannot sign"};
  std::string compact(signature_bytes, '\0');
  secp256k1_ecdsa_signature_serialize_compact(context(), writable(compact), &signature);
  return compact;
}

bool Key::signed_this(std::string_view message, std::string_view signature) const {
  secp256k1_pubkey point{};
  secp256k1_ecdsa_signature parsed{};
  return signature.size() == signature_bytes &&
         secp256k1_ec_pubkey_parse(context(), &point, bytes_of(public_key_), public_key_.size()) &&
         secp256k1_ecdsa_signature_parse_compact(context(), &parsed, bytes_of(signature)) &&
         secp256k1_ecdsa_verify(context(), &parsed, bytes_of(sha256(message)), &point);
}

SecretKey Key::notary() const { return SecretKey::from_seed("spillway chain notary " + secret_); }

}  // namespace spillway::chain
