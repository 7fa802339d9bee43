// The real books on a database in memory, and what a dishonest ledger adds to their feed.
#pragma once

#include <set>

#include "ledger/books/books.hpp"
#include "ledger/sqlite_store/sqlite_store.hpp"
#include "tests/sim/world.hpp"

namespace spillway::sim {

inline const std::string log_text = "what every script prints\n";
inline const std::vector<std::string> tenants{"acme", "bolt", "stranger"};
inline constexpr Money credit_each{1'000'000'000};
inline const ledger::Party admin{.role = ledger::Role::admin};

// Of a party, of "acme-next", to which acme hands over, and of "forger".
const SecretKey& key_of(const std::string& name);

class LedgerHost {
 public:
  explicit LedgerHost(Timeline& timeline);
  void boot();
  void forge_into(FeedPage& page);

  MachineClock clock;
  sqlite::Database database;
  ledger::SqliteStore store{database};
  std::optional<ledger::Books> books;
  std::int64_t feed_changes = 0;
  std::set<std::string> changed_jobs;

 private:
  FeedEntry signed_anew(FeedEntry entry, const SecretKey& key);

  Timeline& timeline_;
};

}  // namespace spillway::sim
