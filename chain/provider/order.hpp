// What the site knows of one of the chain's jobs.
#pragma once

#include <cstdint>
#include <string>

#include "core/ports/market.hpp"

namespace spillway::chain {

enum class Stage {
  found,      // It waits for its escrow.
  accepted,   // It waits for the chain to show it queued, which outlasts any loss of ours.
  handed,     // The daemon has it.
  declined,   // The daemon never will.
  forgotten,  // The site took it once, and can no longer tell on which terms.
};
constexpr auto names_of(Stage) {
  return words("found", "accepted", "handed", "declined", "forgotten");
}

struct Order {
  std::int64_t number = 0;
  Stage stage = Stage::found;
  bool open = true;  // The chain may yet change it, or be owed a message.
  bool due = false;  // It is owed one now.
  Status status;     // The site's.
  Explanation stop;  // Why the daemon was told to end it.

  std::string receipt;  // For the chain to keep while the job is open.
  Digest digest;
  std::string tenant;
  Timestamp posted_at;
  Money rate;  // As when it was found.

  // The sums of its signed records, and the signature and end of the last.
  Money total;
  Quantities used;
  std::int64_t seconds = 0;
  std::string signature;
  Timestamp signed_at;
  bool operator==(const Order&) const = default;
};

}  // namespace spillway::chain
