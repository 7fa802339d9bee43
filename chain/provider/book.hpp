// What a ledger would keep for the site and the chain does not: its feed, its signed records, and
// how far the chain has been read and told. For one thread at a time, inside `read` or `write`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "adapters/sqlite/database.hpp"
#include "chain/provider/order.hpp"
#include "chain/sender.hpp"

namespace spillway::chain {

// How far one of x/hpc's series has been searched, and which of it is the site's.
struct Search {
  std::int64_t next = 1;
  std::vector<std::int64_t> ours;
  bool operator==(const Search&) const = default;
};

struct Cursors {
  Search clusters;
  Search offers;
  std::int64_t next_job = 1;
  bool operator==(const Cursors&) const = default;
};

struct SentSteps {
  PendingTx pending;
  std::vector<std::string> subjects;  // Of each message.
  std::int64_t coins = 0;             // That its payments take.
};

class Book {
 public:
  // `owner` says whose it is. One that was made for another is refused.
  static Result<Book> open(const std::string& path, const std::string& owner);

  auto read(auto work) { return database_.read(std::move(work)); }
  auto write(auto work) { return database_.write(std::move(work)); }

  Cursors cursors();
  void save(const Cursors& cursors);
  std::optional<SentSteps> sent_steps();
  void save(const std::optional<SentSteps>& sent);

  std::optional<Order> order(std::int64_t number);
  void save(const Order& order);
  void note(std::int64_t number, Money rate);  // Opens an order, unless there is one.
  std::vector<std::int64_t> open_after(std::int64_t number, std::int64_t most);
  std::vector<std::int64_t> due_after(std::int64_t number, std::int64_t most);
  std::int64_t due_count();
  // The start of the job's first record after which its total was above `paid`.
  Timestamp unpaid_since(std::int64_t number, Money paid);

  Takings takings();
  void add(const Takings& more);

  void add_to_feed(std::int64_t number, FeedKind kind, const std::string& signed_request = {});
  Result<FeedPage> feed(const std::string& cursor);

  // The site's outbox, by the rules of `Market`.
  Greeting greeting();
  Result<void> take(const ReportBatch& batch, Money rate);
  Result<void> take_signed(const Report& report, bool is_repeat, Money rate);
  std::vector<std::string> records_after(std::int64_t seq);
  std::vector<std::string> statements_after(std::int64_t seq);

 private:
  explicit Book(sqlite::Database database) : database_(std::move(database)) {}

  Result<void> take_record(const std::string& compact, bool is_repeat, Money rate);
  Result<void> take_statement(const std::string& compact);
  void take_status(const StatusReport& report);
  ChainHead head();

  sqlite::Database database_;
};

}  // namespace spillway::chain
