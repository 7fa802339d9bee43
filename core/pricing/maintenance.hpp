// The times at which a site takes no work, and what they do to deadlines.
#pragma once

#include <span>
#include <string>

#include "core/base/json.hpp"

namespace spillway {

struct Maintenance {
  Timestamp start;
  Timestamp end;
  std::string reason;
  bool operator==(const Maintenance&) const = default;
};
void describe(Json& json, Maintenance& window);

// A site cannot keep a tenant's escrow for ever by declaring maintenance.
inline constexpr Seconds postponement_max = std::chrono::days{30};

const Maintenance* window_at(std::span<const Maintenance> windows, Timestamp time);

// When a timer that runs from `from` to `deadline` ends if it stands still in the windows, which
// may overlap.
Timestamp postponed(Timestamp deadline, Timestamp from, std::span<const Maintenance> windows);

}  // namespace spillway
