// One session with PostgreSQL. Statements whose rows nobody reads travel with the next that has
// some.
#pragma once

#include <memory>
#include <unordered_map>

#include "core/base/time.hpp"
#include "ledger/store/store.hpp"

struct pg_conn;

namespace spillway::ledger::postgres {

struct Trouble : std::runtime_error {
  using std::runtime_error::runtime_error;
  [[nodiscard]] std::unexpected<Error> failure() const;
};

// No message repeats the URL, since a password may have been typed into it.
Result<void> check_url(const std::string& url);

// Each call that reaches the server may throw a `Trouble`. SQL is known again by its address.
class Connection {
 public:
  // To whichever of the URL's servers takes writes. One that is silent for `patience` is given up.
  static Result<std::unique_ptr<Connection>> open(const std::string& url, Seconds patience);
  Connection(pg_conn* session, Seconds patience) : session_(session), patience_(patience) {}
  Connection(const Connection&) = delete;
  ~Connection();

  void queue(const char* sql, std::span<const Value> values = {});
  Rows fetch(const char* sql, std::span<const Value> values = {});
  std::vector<Rows> fetch_queued(std::size_t count);  // The rows of that many, the last ones.
  // Waits for all that is queued, and returns the tag of the last command, such as "COMMIT".
  std::string settle();
  void run_script(const std::string& statements);

  // Once it has ended, why. The server has then dropped the session's transaction and locks.
  [[nodiscard]] const std::string& loss() const { return loss_; }

 private:
  struct Answer;
  std::vector<Answer> exchange();
  Answer next_answer();
  void require(bool is_sent);
  [[noreturn]] void lose(std::string why);

  pg_conn* session_;
  Seconds patience_;
  std::string loss_;
  std::unordered_map<const char*, std::string> names_;  // Of the prepared statements.
  std::int64_t prepared_ = 0;
  std::vector<const char*> awaited_;  // For each answer, the SQL that it prepares, or null.
};

}  // namespace spillway::ledger::postgres
