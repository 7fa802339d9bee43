// The books' store in PostgreSQL. A session that writes holds the database's one lock, so no read
// needs a transaction, and a ledger that has lost its session has lost its place too.
#pragma once

#include <map>

#include "ledger/postgres_store/connection.hpp"
#include "ledger/store/place.hpp"

namespace spillway::ledger {

class PostgresStore final : public Store {
 public:
  explicit PostgresStore(postgres::Connection& connection) : connection_(connection) {}

  Rows execute(Sql sql, std::span<const Value> values) override;
  void perform(Sql sql, std::span<const Value> values) override;
  Result<void> transact(Access access, const std::function<Result<void>()>& work) override;
  void read_ahead(std::initializer_list<std::function<void()>> readers) override;

 private:
  postgres::Connection& connection_;
  std::size_t depth_ = 0;
  bool is_scouting_ = false;
  std::map<std::string, Rows> ahead_;  // Until anything is written or undone.
};

// Whether the session has got the lock. It ends that of a ledger which has fallen silent.
bool try_to_lock(postgres::Connection& connection);

class PostgresPlace final : public Place {
 public:
  // `after_loss` is called where a standby has taken over that may lack acknowledged writes.
  PostgresPlace(std::string url, const Clock& clock, std::function<Result<void>(Store&)> after_loss)
      : url_(std::move(url)), clock_(clock), after_loss_(std::move(after_loss)) {}

  Result<Store*> take() override;
  Result<void> keep() override;
  void leave() override;
  std::string durability() override { return durability_; }
  Result<Room> room() override;

 private:
  Result<void> settle_in();

  std::string url_;
  const Clock& clock_;
  std::function<Result<void>(Store&)> after_loss_;
  std::unique_ptr<postgres::Connection> connection_;
  std::optional<PostgresStore> store_;
  std::string durability_;
  Ticks next_beat_at_{};
};

}  // namespace spillway::ledger
