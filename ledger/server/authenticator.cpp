#include "ledger/server/authenticator.hpp"

#include <fmt/core.h>

#include "core/base/text.hpp"
#include "core/crypto/jws.hpp"

namespace spillway::ledger {
namespace {

std::unexpected<Problem> refused(std::string cause, std::string fix) {
  return std::unexpected(problem_of({Reason::unauthenticated, std::move(cause), std::move(fix)}));
}

std::unexpected<Problem> stale(std::string cause) {
  auto problem = refused(std::move(cause), "read /v1/info again, and sign with a new nonce");
  problem.error().stale = true;
  return problem;
}

struct SignedCall {
  PublicKey key;
  Call call;
};

Result<SignedCall> open_call(std::string_view header) {
  if (lower_case(header.substr(0, authorization_prefix.size())) !=
      lower_case(authorization_prefix)) {
    return fail(Reason::invalid, "it has no Authorization header of the scheme Spillway");
  }
  const std::string_view compact = trimmed(header.substr(authorization_prefix.size()));
  const auto claimed = peek_jws(Signed::call, compact);
  if (!claimed) return fail(claimed.error());
  const auto key = PublicKey::from_text(claimed->key_id);
  if (!key) return fail(Reason::invalid, "its \"kid\" is not a public key");
  const auto payload = verify_jws(Signed::call, compact, *key);
  if (!payload) return fail(payload.error());
  auto call = from_json<Call>(*payload, UnknownFields::refuse);
  if (!call) return fail(call.error());
  if (call->nonce.empty() || call->nonce.size() > limits::nonce_bytes) {
    return fail(Reason::invalid, fmt::format("a nonce has 1 to {} bytes", limits::nonce_bytes));
  }
  return SignedCall{*key, std::move(*call)};
}

}  // namespace

Authenticator::Authenticator(Books& books, const Clock& clock, std::size_t nonces_per_party)
    : books_(books), clock_(clock), nonces_per_party_(nonces_per_party) {}

// The token travels in a header that a browser adds for no other site, so it forges no request.
std::expected<Identity, Problem> Authenticator::check_session(std::string_view token) {
  const Session* session = sessions_.find(token);
  auto party = session ? books_.party_with(session->key) : std::optional<Party>{};
  if (!party) return std::unexpected(problem_of(party.error()));
  if (!*party) return refused("your session has ended", "run 'spillway login' again");
  return Identity{std::move(**party), std::nullopt, *session};
}

std::expected<Identity, Problem> Authenticator::check(const http::Head& head) {
  if (const auto token = bearer_token(head.authorization); !token.empty())
    return check_session(token);
  const auto opened = open_call(head.authorization);
  if (!opened) {
    return refused("the call is not properly signed: " + opened.error().cause,
                   "sign it with your key, as the ledger's manual describes");
  }
  const auto& [key, call] = *opened;
  if (call.method != head.method || call.target != head.target) {
    return refused(fmt::format("the signature is for another call, {}",
                               in_quotes(call.method + " " + call.target)),
                   "sign the method and target as they are sent, and let no proxy rewrite them");
  }
  auto party = books_.party_with(key);
  if (!party) return std::unexpected(problem_of(party.error()));
  if (!*party) {
    return refused(
        fmt::format("this ledger does not know the key {}, or no longer takes it", key.text()),
        "have its admin add the public key with 'spillway ledger add-tenant' or "
        "'add-site'");
  }
  if (call.epoch != epoch_) return stale("the call was signed for another start of the ledger");
  if (call.uptime < uptime() - limits::call_age || call.uptime > uptime() + limits::call_lead) {
    return stale("the call is dated too far from the ledger's uptime");
  }
  // HTTP libraries resend by themselves when a connection breaks, so this is no sign of ill will.
  if (!is_first_use(key, call)) return stale("this signed call may have been made before");
  return Identity{std::move(**party), call.body_sha256};
}

bool Authenticator::is_first_use(const PublicKey& key, const Call& call) {
  auto& [seen, forgotten_through] = nonces_[key.text()];
  if (call.uptime <= forgotten_through) return false;
  if (!seen.emplace(call.uptime, std::hash<std::string>{}(call.nonce)).second) return false;
  if (seen.size() > nonces_per_party_) forgotten_through = seen.extract(seen.begin()).value().first;
  return true;
}

void Authenticator::forget_old() {
  sessions_.forget_old();
  const Millis oldest = uptime() - limits::call_age;
  for (auto entry = nonces_.begin(); entry != nonces_.end();) {
    auto& seen = entry->second.seen;
    seen.erase(seen.begin(), seen.lower_bound({oldest, 0}));
    entry = seen.empty() ? nonces_.erase(entry) : std::next(entry);
  }
}

}  // namespace spillway::ledger
