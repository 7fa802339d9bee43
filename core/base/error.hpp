#pragma once

#include <expected>
#include <string>
#include <utility>

#include "core/base/names.hpp"

namespace spillway {

// Stable: scripts, metrics and tests match on this, never on the wording.
enum class Reason {
  invalid,
  too_large,
  unauthenticated,
  forbidden,
  not_found,
  conflict,
  not_offered,
  insufficient_credit,
  out_of_sequence,  // The two sides disagree about history: one was restored from a backup.
  unavailable,      // An outage. The same call may pass later, and may have taken effect.
  internal,
};
constexpr auto names_of(Reason) {
  return words("invalid", "too_large", "unauthenticated", "forbidden", "not_found", "conflict",
               "not_offered", "insufficient_credit", "out_of_sequence", "unavailable", "internal");
}

struct Error {
  Reason reason = Reason::internal;
  std::string cause;  // Starts in lower case and has no full stop, as does the fix.
  std::string fix;
  bool operator==(const Error&) const = default;
};

template <class T>
using Result = std::expected<T, Error>;

inline std::unexpected<Error> fail(Reason reason, std::string cause, std::string fix = {}) {
  return std::unexpected(Error{reason, std::move(cause), std::move(fix)});
}

inline std::unexpected<Error> fail(Error error) { return std::unexpected(std::move(error)); }

inline std::string to_string(const Error& error) {
  return error.fix.empty() ? error.cause : error.cause + "; " + error.fix;
}

}  // namespace spillway
