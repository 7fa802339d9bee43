// Where a market's books are kept. Of the ledgers that share a place, one at a time has its store.
#pragma once

#include "ledger/store/store.hpp"

namespace spillway::ledger {

struct Room {
  std::int64_t used_bytes = 0;
  std::optional<std::int64_t> free_bytes;  // Unless the disk is another machine's.
};

class Place {
 public:
  virtual ~Place() = default;

  // The store, until the next call of this. It is `unavailable` while another ledger has it, or the
  // database is down.
  virtual Result<Store*> take() = 0;
  // Call it a few times a second. After an error, the store can commit nothing more.
  virtual Result<void> keep() = 0;
  virtual void leave() = 0;

  // For the log: what an acknowledged write would survive. Empty where that is plain.
  virtual std::string durability() = 0;
  virtual Result<Room> room() = 0;
};

}  // namespace spillway::ledger
