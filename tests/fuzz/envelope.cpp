// An input is tried as a compact JWS. Then its first line is signed as a header, with the rest as
// the payload, since a fuzzer would never get past a signature by itself.
#include "core/crypto/jws.hpp"
#include "tests/fuzz/target.hpp"

namespace spillway::fuzz {
namespace {

constexpr Signed type = Signed::request;
const SecretKey signer = SecretKey::from_seed("signer");
const PublicKey stranger = SecretKey::from_seed("stranger").public_key();

void try_unsigned(std::string_view text) {
  require(!accepted(verify_jws(type, text, signer.public_key())), "nothing is forged", text);
  if (const auto peeked = peek_jws(type, text); accepted(peeked)) {
    require(to_base64url(peeked->payload) == cut(cut(text, '.').second, '.').first,
            "a payload has one encoding", text);
  }
}

void try_signed(std::string_view header, std::string_view payload) {
  const std::string part = to_base64url(header) + '.' + to_base64url(payload);
  const std::string compact = part + '.' + to_base64url(signer.sign(part));
  const auto opened = verify_jws(type, compact, signer.public_key());
  const auto peeked = peek_jws(type, compact);
  require(accepted(opened) == accepted(peeked), "peeking and verifying read alike", header);
  if (!opened) return;
  require(*opened == payload && peeked->payload == payload, "the payload is as signed", header);
  require(!verify_jws(type, compact, stranger), "another key does not pass", header);
  require(!verify_jws(Signed::usage, compact, signer.public_key()), "nor another purpose", header);
  if (const auto claimed = claimed_signer(type, compact)) {
    require(claimed->text() == peeked->key_id, "a key has one id", header);
  }

  // A digest names a request, so no second text may pass for it. The payload picks the change.
  if (payload.size() < 2) return;
  const std::size_t back = static_cast<unsigned char>(payload[0]) % compact.size();
  std::string changed = compact;
  changed[compact.size() - 1 - back] = payload[1];
  for (const std::string& other : {changed, compact + payload[1]}) {
    require(other == compact || !verify_jws(type, other, signer.public_key()),
            "a changed text does not pass", other);
  }
}

}  // namespace
}  // namespace spillway::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace spillway::fuzz;
  try_unsigned(text_of(data, size));
  const auto [header, payload] = cut(text_of(data, size), '\n');
  try_signed(header, payload);
  return 0;
}
