// The document that a tenant signs to change a job. It states all terms that can change, so that
// it needs no earlier amendment to be understood.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/request/quote.hpp"

namespace spillway {

struct Amendment {
  std::string ledger;
  std::string site;
  Digest request;
  std::int64_t number = 0;  // From 1. One that was refused has used its number too.
  Timestamp expires_at;     // The site must have taken it up by then.
  std::string name;
  std::string partition;
  std::string priority_class;
  Resources resources;
  std::int64_t throttle = 0;
  Prices prices;
  bool preemptible = false;
  Money ceiling;
  bool operator==(const Amendment&) const = default;
};
void describe(Json& json, Amendment& amendment);

std::string sign_amendment(const Amendment& amendment, const SecretKey& key);

// The amendment, if the key that it names has signed it. Whose key that is, the caller must check.
struct OpenedAmendment {
  Amendment terms;
  PublicKey signer;
};
Result<OpenedAmendment> open_amendment(std::string_view compact);
Result<Amendment> peek_amendment(std::string_view compact);  // For text that is already verified.

Amendment terms_of(const JobRequest& request);  // With no digest, number or expiry.
JobRequest amended(JobRequest request, const Amendment& amendment);

// Whether more changes than the time, the name, the throttle and the ceiling.
bool reshapes(const JobRequest& before, const JobRequest& after);
bool lengthens(const JobRequest& before, const JobRequest& after);

// A change that asks for something new is held against the offering, and has a quote. Any other
// stands even if the site no longer offers what it once sold.
Result<std::optional<Quote>> check_amendment(const JobRequest& before, const JobRequest& after,
                                             const Offering& offering);

// Refuses all but a change of time, throttle or ceiling.
Result<void> check_change_after_start(const JobRequest& before, const JobRequest& after);

}  // namespace spillway
