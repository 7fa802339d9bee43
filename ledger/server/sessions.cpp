#include "ledger/server/sessions.hpp"

#include <algorithm>
#include <vector>

#include "core/base/text.hpp"
#include "core/transfer/file_call.hpp"
#include "ledger/input_limits.hpp"

namespace spillway::ledger {

std::string_view bearer_token(std::string_view header) {
  constexpr std::string_view scheme = "bearer ";
  return lower_case(header.substr(0, scheme.size())) == scheme
             ? trimmed(header.substr(scheme.size()))
             : "";
}

Token Sessions::issue(Session session, Seconds life) {
  std::vector<std::pair<Ticks, std::string>> own;
  for (const auto& [hash, each] : sessions_) {
    if (each.key == session.key) own.emplace_back(each.until, hash);
  }
  if (own.size() >= limits::sessions_per_party) sessions_.erase(std::ranges::min(own).second);
  Token token{random_hex(24), clock_.now() + life};
  session.until = clock_.ticks() + life;
  sessions_.emplace(sha256_hex(token.token), std::move(session));
  return token;
}

Token Sessions::issue_code(const PublicKey& key, std::string pass) {
  return issue({key, std::move(pass), true}, limits::login_code);
}

Result<Token> Sessions::redeem(const std::string& code) {
  const auto found = sessions_.find(sha256_hex(code));
  if (found == sessions_.end() || !found->second.is_code || found->second.until <= clock_.ticks()) {
    return fail(Reason::unauthenticated, "this link has been used, or has expired",
                "run 'spillway login' for a new one");
  }
  Session session = std::move(sessions_.extract(found).mapped());
  session.is_code = false;
  return issue(std::move(session), portal_session);
}

const Session* Sessions::find(std::string_view token) const {
  const auto found = sessions_.find(sha256_hex(token));
  return found == sessions_.end() || found->second.is_code || found->second.until <= clock_.ticks()
             ? nullptr
             : &found->second;
}

void Sessions::forget_old() {
  std::erase_if(sessions_, [&](const auto& entry) { return entry.second.until <= clock_.ticks(); });
}

}  // namespace spillway::ledger
