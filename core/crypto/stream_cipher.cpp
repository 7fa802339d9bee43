#include "core/crypto/stream_cipher.hpp"

#include <sodium.h>

#include "core/base/raw_bytes.hpp"

namespace spillway {
namespace {

using State = crypto_secretstream_xchacha20poly1305_state;
constexpr std::size_t key_bytes = crypto_secretstream_xchacha20poly1305_KEYBYTES;

static_assert(sizeof(State) == sizeof(std::array<unsigned char, 52>) &&
              key_bytes == crypto_kx_SESSIONKEYBYTES &&
              StreamCipher::header_bytes == crypto_secretstream_xchacha20poly1305_HEADERBYTES &&
              StreamCipher::added_bytes == crypto_secretstream_xchacha20poly1305_ABYTES);

State* as_state(unsigned char* bytes) { return reinterpret_cast<State*>(bytes); }

}  // namespace

void describe(Json& json, StreamKeys& keys) {
  json.field("sending", keys.sending);
  json.field("receiving", keys.receiving);
  if (keys.sending.data.size() != key_bytes || keys.receiving.data.size() != key_bytes)
    json.refuse("has a key of the wrong length");
}

EphemeralKey::EphemeralKey() { crypto_kx_keypair(public_.data(), secret_.data()); }

Bytes EphemeralKey::public_key() const { return {{public_.begin(), public_.end()}}; }

Result<StreamKeys> EphemeralKey::agree(Side side, const Bytes& theirs) const {
  StreamKeys keys{{std::string(key_bytes, '\0')}, {std::string(key_bytes, '\0')}};
  const auto derive =
      side == Side::client ? crypto_kx_client_session_keys : crypto_kx_server_session_keys;
  if (theirs.data.size() != crypto_kx_PUBLICKEYBYTES ||
      derive(writable(keys.receiving.data), writable(keys.sending.data), public_.data(),
             secret_.data(), bytes_of(theirs.data)) != 0)
    return fail(Reason::invalid, "the stream's key is not an X25519 key");
  return keys;
}

StreamCipher StreamCipher::for_sending(const Bytes& key, std::string& header) {
  StreamCipher cipher;
  header.resize(header_bytes);
  crypto_secretstream_xchacha20poly1305_init_push(as_state(cipher.state_.data()), writable(header),
                                                  bytes_of(key.data));
  return cipher;
}

StreamCipher StreamCipher::for_receiving(const Bytes& key, std::string_view header) {
  StreamCipher cipher;
  crypto_secretstream_xchacha20poly1305_init_pull(as_state(cipher.state_.data()), bytes_of(header),
                                                  bytes_of(key.data));
  return cipher;
}

void StreamCipher::seal(std::string_view message, std::string& appended_to) {
  const std::size_t start = appended_to.size();
  appended_to.resize(start + message.size() + added_bytes);
  crypto_secretstream_xchacha20poly1305_push(as_state(state_.data()), writable(appended_to) + start,
                                             nullptr, bytes_of(message), message.size(), nullptr, 0,
                                             0);
}

bool StreamCipher::open(std::string_view sealed, std::string& message) {
  if (sealed.size() < added_bytes) return false;
  message.resize(sealed.size() - added_bytes);
  return crypto_secretstream_xchacha20poly1305_pull(as_state(state_.data()), writable(message),
                                                    nullptr, nullptr, bytes_of(sealed),
                                                    sealed.size(), nullptr, 0) == 0;
}

}  // namespace spillway
