// Establishes who signed a call, and lets each signed call through at most once.
#pragma once

#include <expected>
#include <map>
#include <set>
#include <string>

#include "adapters/http/server.hpp"
#include "ledger/books/books.hpp"
#include "ledger/input_limits.hpp"
#include "ledger/server/sessions.hpp"
#include "ledger/wire.hpp"

namespace spillway::ledger {

struct Identity {
  Party party;
  // The body has not arrived yet, and must be held against this. A session signs none.
  std::optional<std::string> body_sha256;
  std::optional<Session> session;
};

class Authenticator {
 public:
  Authenticator(Books& books, const Clock& clock,
                std::size_t nonces_per_party = limits::nonces_per_party);

  std::expected<Identity, Problem> check(const http::Head& head);

  // Drops the nonces of calls that are too old to pass anyway.
  void forget_old();

  Sessions& sessions() { return sessions_; }
  [[nodiscard]] const std::string& epoch() const { return epoch_; }
  [[nodiscard]] Millis uptime() const { return clock_.ticks() - started_at_; }

 private:
  // One party's, so that a flood of calls can crowd out only that party's own.
  struct Nonces {
    std::set<std::pair<Millis, std::size_t>> seen;  // Each call's date and its nonce's hash.
    Millis forgotten_through = Millis::min();
  };

  std::expected<Identity, Problem> check_session(std::string_view token);
  bool is_first_use(const PublicKey& key, const Call& call);

  Books& books_;
  const Clock& clock_;
  std::size_t nonces_per_party_;
  std::string epoch_ = random_hex(16);
  Ticks started_at_ = clock_.ticks();
  std::map<std::string, Nonces> nonces_;
  Sessions sessions_{clock_};
};

}  // namespace spillway::ledger
