#include "core/crypto/jws.hpp"

#include <fmt/core.h>

#include "core/base/json.hpp"
#include "core/base/text.hpp"

namespace spillway {
namespace {

constexpr std::string_view algorithm = "EdDSA";
constexpr std::size_t header_bytes_max = 1024;

struct Header {
  std::string alg;
  std::string typ;
  std::string kid;
};

void describe(Json& json, Header& header) {
  json.field("alg", header.alg);
  json.field("typ", header.typ);
  json.sparse("kid", header.kid);
}

struct Envelope {
  std::string key_id;
  std::string_view signed_part;
  std::string_view payload;
  std::string_view signature;
};

std::unexpected<Error> malformed(std::string_view detail) {
  return fail(Reason::invalid, fmt::format("this is not a compact JWS: {}", detail));
}

Result<Envelope> split(Signed type, std::string_view compact) {
  const std::size_t first = compact.find('.');
  const std::size_t second = compact.rfind('.');
  if (first == second || compact.find('.', first + 1) != second)
    return malformed("it must have three parts");
  if (first > header_bytes_max) return malformed("its header is too long");
  const auto text = from_base64url(compact.substr(0, first));
  if (!text) return malformed("its header is not base64url");
  const auto header = from_json<Header>(*text, UnknownFields::refuse);
  if (!header) return malformed("in its header, " + header.error().cause);
  if (header->alg != algorithm || header->typ != name_of(type)) {
    return fail(
        Reason::invalid,
        fmt::format("expected a JWS of type {} signed with {}, but found {} with {}", name_of(type),
                    algorithm, in_quotes(header->typ), in_quotes(header->alg)));
  }
  return Envelope{header->kid, compact.substr(0, second),
                  compact.substr(first + 1, second - first - 1), compact.substr(second + 1)};
}

Result<std::string> payload_of(const Envelope& envelope) {
  auto payload = from_base64url(envelope.payload);
  if (!payload) return malformed("its payload is not base64url");
  return payload;
}

}  // namespace

std::string sign_jws(Signed type, std::string_view payload, const SecretKey& key) {
  const Header header{std::string{algorithm}, std::string{name_of(type)}, key.public_key().text()};
  const std::string signed_part = to_base64url(to_json(header)) + '.' + to_base64url(payload);
  return signed_part + '.' + to_base64url(key.sign(signed_part));
}

Result<std::string> verify_jws(Signed type, std::string_view compact, const PublicKey& key) {
  const auto envelope = split(type, compact);
  if (!envelope) return fail(envelope.error());
  const auto signature = from_base64url(envelope->signature);
  if (signature && key.verifies(envelope->signed_part, *signature)) return payload_of(*envelope);
  const bool other_key = !envelope->key_id.empty() && envelope->key_id != key.text();
  return fail(Reason::unauthenticated,
              other_key ? "the signature does not match: it names another key than the one expected"
                        : "the signature does not match: the text was changed after it was signed");
}

std::optional<PublicKey> claimed_signer(Signed type, std::string_view compact) {
  const auto envelope = split(type, compact);
  if (!envelope) return std::nullopt;
  const auto key = PublicKey::from_text(envelope->key_id);
  return key ? std::optional{*key} : std::nullopt;
}

Result<UnverifiedJws> peek_jws(Signed type, std::string_view compact) {
  auto envelope = split(type, compact);
  if (!envelope) return fail(envelope.error());
  auto payload = payload_of(*envelope);
  if (!payload) return fail(payload.error());
  return UnverifiedJws{std::move(envelope->key_id), std::move(*payload)};
}

}  // namespace spillway
