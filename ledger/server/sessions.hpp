// The portal's logins. A signed call buys a code, which works once and briefly, and the code buys a
// session. They live in memory, by their hashes, so a restart ends them all.
#pragma once

#include <map>
#include <string>

#include "ledger/finance_api.hpp"

namespace spillway::ledger {

struct Session {
  PublicKey key;  // It ends when that key does.
  std::string pass;
  bool is_code = false;
  Ticks until;
};

class Sessions {
 public:
  explicit Sessions(const Clock& clock) : clock_(clock) {}

  Token issue_code(const PublicKey& key, std::string pass);
  Result<Token> redeem(const std::string& code);
  [[nodiscard]] const Session* find(std::string_view token) const;
  void end(std::string_view token) { sessions_.erase(sha256_hex(token)); }
  void forget_old();

 private:
  Token issue(Session session, Seconds life);

  const Clock& clock_;
  std::map<std::string, Session> sessions_;
};

// The token of an Authorization header of the scheme Bearer, or else empty text.
std::string_view bearer_token(std::string_view header);

}  // namespace spillway::ledger
