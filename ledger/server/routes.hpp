// The API's routes: who may call each, how much it may send, and what serves it.
#pragma once

#include <span>
#include <string>

#include "adapters/http/server.hpp"
#include "ledger/books/books.hpp"
#include "ledger/server/relay.hpp"
#include "ledger/server/sessions.hpp"
#include "ledger/server/streams.hpp"
#include "ledger/wire.hpp"

namespace spillway::ledger {

// A request from someone who may make it. A long poll is served again until it has news.
struct ApiCall {
  Books& books;
  Relay& relay;
  Sessions& sessions;
  std::function<Info()> info;
  Party caller;  // Unset on a public route.
  Party viewer;  // Whose books it reads: the caller's own, unless that is finance.
  std::optional<Session> session;
  http::Head head;
  std::string body;
  bool site_owes_log = false;  // An earlier serving found the log not yet fresh.
  std::shared_ptr<Relay::RelayedCall> relayed;
  std::optional<Result<OpenedPosting>> posting;
  Postings postings;                // Of a trial balance, so far.
  std::optional<StreamEnd> stream;  // The call is to become that, in place of an answer.
};

struct Answer {
  std::string body;
  std::string awaits;       // If not empty, a long poll would rather wait for news of this topic.
  bool is_partial = false;  // The call has more to read, and is served again in a later turn.
};

inline std::string feed_topic(const std::string& site) { return "feed of " + site; }
inline std::string job_topic(const std::string& job) { return "job " + job; }

struct Route {
  std::string_view method;
  std::string_view path;
  std::vector<Role> roles;  // None: it is public.
  std::size_t body_bytes_max = 0;
  Result<Answer> (*serve)(ApiCall& call) = nullptr;
  bool relays = false;        // It writes nothing, and its bodies are parcels.
  bool for_sessions = false;  // The portal may call it too.
  bool for_members = false;   // So may a key that a tenant has granted to.
  // A write's first part. It may run on another thread, so it uses only the caller and the body.
  void (*prepare)(ApiCall& call) = nullptr;
};

inline Route in_portal(Route route) {
  route.for_sessions = true;
  return route;
}

inline Route delegated(Route route) {
  route.for_members = true;
  return route;
}

std::span<const Route> routes();
std::vector<Route> finance_routes();
std::vector<Route> admin_routes();
bool matches(std::string_view pattern, const std::vector<std::string>& path);

http::Response response_of(int status, const char* content_type, std::string body);
http::Response response_of(const Problem& problem);

// A query parameter that counts something, or 0 if it is absent.
Result<std::int64_t> count_in(const http::Head& head, const std::string& name);

}  // namespace spillway::ledger
