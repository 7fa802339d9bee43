// What the ledger's client and server exchange around the documents: proof of who calls, and
// errors.
#pragma once

#include <string>
#include <string_view>

#include "core/base/json.hpp"

namespace spillway::ledger {

inline constexpr const char* json_type = "application/json";
inline constexpr const char* parcel_type = "application/octet-stream";

// The Authorization header is this, then a `Call` signed as `Signed::call`.
inline constexpr std::string_view authorization_prefix = "Spillway ";

// It is dated by the ledger's epoch and uptime, so no wall clock has a say in what is a replay.
struct Call {
  std::string method;
  std::string target;  // The path from "/v1" on and the query, exactly as sent.
  std::string body_sha256;
  std::string nonce;
  std::string epoch;
  Millis uptime{};
};
void describe(Json& json, Call& call);

// An RFC 9457 document.
struct Problem {
  std::int64_t status = 0;
  Error error;
  bool stale = false;  // The call had no effect, and will pass if it is dated and signed anew.
};
void describe(Json& json, Problem& problem);

// With the HTTP status that goes with the error's reason.
Problem problem_of(Error error);

}  // namespace spillway::ledger
