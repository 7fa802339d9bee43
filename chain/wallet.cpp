#include "chain/wallet.hpp"

#include <argon2.h>
#include <sodium.h>

#include <algorithm>
#include <map>

#include "chain/bytes.hpp"
#include "core/base/raw_bytes.hpp"
#include "core/base/text.hpp"

namespace spillway::chain {
namespace {

constexpr std::string_view armor_start = "-----BEGIN TENDERMINT PRIVATE KEY-----";
constexpr std::string_view amino_prefix =
    "\xe1\xb0\xf7\x9b\x20";  // A secp256k1 secret of 32 bytes.
constexpr std::uint32_t argon2_passes = 1;
constexpr std::uint32_t argon2_kib = 64 * 1024;
constexpr std::uint32_t argon2_lanes = 4;
constexpr std::ptrdiff_t phrase_words_min = 12;
constexpr const char* export_again =
    "run 'virtengine keys export NAME' again, and save all that it prints";

struct Armor {
  std::map<std::string, std::string> headers;
  std::string body;
  bool ended = false;
};

// Its CRC is skipped, since the cipher's tag shows more.
Armor read_armor(std::string_view text) {
  Armor armor;
  for (const std::string_view part : split_at(text, '\n')) {
    const std::string_view line = trimmed(part);
    armor.ended = line.starts_with("-----END");
    if (armor.ended) break;
    if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      armor.headers[lower_case(trimmed(line.substr(0, colon)))] =
          lower_case(trimmed(line.substr(colon + 1)));
    } else if (!line.starts_with('=')) {
      armor.body += line;
    }
  }
  return armor;
}

Result<Key> decrypt(Armor armor, const std::function<std::string()>& passphrase) {
  if (armor.headers["kdf"] == "bcrypt") {
    return fail(Reason::invalid,
                "the key was exported with bcrypt, by a Cosmos SDK older than 0.50",
                "export it with a newer one, or with --unarmored-hex --unsafe");
  }
  if (const std::string& type = armor.headers["type"]; !type.empty() && type != "secp256k1")
    return fail(Reason::invalid, "the key's type is " + in_quotes(type), "export a secp256k1 key");
  const std::string salt = from_hex(armor.headers["salt"]).value_or("");
  const std::string sealed = from_base64(armor.body).value_or("");
  std::string plain(amino_prefix.size() + Key::secret_bytes, '\0');
  if (!armor.ended || armor.headers["kdf"] != "argon2" || salt.size() < ARGON2_MIN_SALT_LENGTH ||
      sealed.size() != plain.size() + crypto_aead_chacha20poly1305_ietf_ABYTES)
    return fail(Reason::invalid, "the exported key is cut short or damaged", export_again);

  const std::string words = passphrase();
  std::string key(crypto_aead_chacha20poly1305_ietf_KEYBYTES, '\0');
  const int derived =
      argon2id_hash_raw(argon2_passes, argon2_kib, argon2_lanes, words.data(), words.size(),
                        salt.data(), salt.size(), key.data(), key.size());
  if (derived != ARGON2_OK)
    return fail(Reason::unavailable,
                std::string{"Argon2 failed: "} + argon2_error_message(derived));
  const std::string nonce(crypto_aead_chacha20poly1305_ietf_NPUBBYTES, '\0');
  if (crypto_aead_chacha20poly1305_ietf_decrypt(writable(plain), nullptr, nullptr, bytes_of(sealed),
                                                sealed.size(), nullptr, 0, bytes_of(nonce),
                                                bytes_of(key)) != 0) {
    return fail(Reason::unauthenticated, "the passphrase is wrong, or the exported key is damaged",
                "give the one that you chose for the export, not the keyring's");
  }
  return Key::from_secret(plain.starts_with(amino_prefix) ? plain.substr(amino_prefix.size()) : "");
}

}  // namespace

Result<Key> import_key(std::string_view exported, const std::function<std::string()>& passphrase) {
  if (exported.contains('\0'))
    return fail(Reason::invalid, "the export is not UTF-8 text", "save it as UTF-8, not UTF-16");
  if (const std::size_t start = exported.find(armor_start); start != std::string_view::npos)
    return decrypt(read_armor(exported.substr(start + armor_start.size())), passphrase);
  std::string text = lower_case(trimmed(without_bom(exported)));
  if (text.starts_with("0x")) text.erase(0, 2);
  if (const auto secret = from_hex(text); secret && secret->size() == Key::secret_bytes)
    return Key::from_secret(*secret);
  if (std::ranges::count(text, ' ') >= phrase_words_min - 1 && !text.contains('-')) {
    return fail(
        Reason::invalid,
        "that looks like a recovery phrase, which opens all of a wallet's accounts",
        "export one key: 'virtengine keys add NAME --recover', then 'virtengine keys export NAME'");
  }
  return fail(Reason::invalid,
              "the export is neither a TENDERMINT PRIVATE KEY block nor 64 hex digits",
              export_again);
}

}  // namespace spillway::chain
