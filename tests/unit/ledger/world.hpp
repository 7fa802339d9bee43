// A small market for tests: the site hilltop, the tenants acme and bolt with 100 each, and a clock.
// Its books are in SQLite, or in the PostgreSQL that LEDGER_DATABASE names.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "ledger/books/books.hpp"
#include "ledger/postgres_store/connection.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/ledger/store/recording_store.hpp"

namespace spillway::ledger {

using test::has;
using test::ok;
using test::why;
using namespace std::chrono_literals;

inline Money units(std::int64_t count) { return {count * 1'000'000}; }
inline SecretKey key_of(const std::string& name) { return SecretKey::from_seed(name); }
inline Party party(Role role, const std::string& name) {
  return {role, name, key_of(name).public_key()};
}

template <class T>
std::string_view reason_of(const Result<T>& result) {
  return result ? "success" : name_of(result.error().reason);
}

class TestClock final : public Clock {
 public:
  [[nodiscard]] Timestamp now() const override { return from_unix(wall_ms_ / 1000); }
  [[nodiscard]] Ticks ticks() const override { return Ticks{ticks_ms_}; }
  void step_wall(Millis span) { wall_ms_ += span.count(); }
  void advance(Millis span) {
    step_wall(span);
    ticks_ms_ += span.count();
  }

 private:
  std::atomic<std::int64_t> wall_ms_ = 1'800'000'000'000;
  std::atomic<std::int64_t> ticks_ms_ = 0;
};

// A CPU costs 1 a minute.
Offering offering_at(const std::string& site);

struct World {
  World();

  void restart();
  sqlite::Database backup();
  void put_back(sqlite::Database& copy);  // Under books that go on.
  void restore(sqlite::Database& copy);
  // Behind the books' back.
  Result<void> tamper(const char* sql);
  [[nodiscard]] std::int64_t count(Sql sql) const { return own_store->integer(sql).value_or(0); }

  // A job of acme's at hilltop, with a ceiling of 10 for each task.
  JobRequest request(const std::string& request_id, const std::string& array = {});
  Result<Job> post(const JobRequest& request);
  Job posted(const std::string& array = {});
  Job fetched(const std::string& array = {});  // And handed to the site.
  std::vector<FeedEntry> news();

  // Hilltop's next record, and its next reports.
  UsageRecord record(const Job& job, Money amount);
  Report next(const UsageRecord& record);
  Report next(const Job& job, Status status, std::vector<TaskStatus> tasks = {});
  Result<void> send(std::vector<Report> reports);
  void charge(const Job& job, Money amount) { ok(send({next(record(job, amount))})); }
  void set_state(const Job& job, JobState state);

  Job seen(const Job& job) { return ok(books->job(admin, job.id)); }
  Balance balance(const std::string& name = "acme") { return ok(books->balance(name)); }
  bool balanced() { return ok(books->trial_balance()).balanced; }

  Party admin = party(Role::admin, "admin");
  Party acme = party(Role::tenant, "acme");
  std::int64_t tenant_bytes = limits::tenant_bytes;
  bool sends_mail = false;
  TestClock clock;
  sqlite::Database database;
  postgres::Connection* connection;  // Null on SQLite.
  std::unique_ptr<Store> own_store;
  RecordingStore store{*own_store};
  std::optional<Books> books;
  std::string cursor;
  ChainHead head;
  std::int64_t reports_made = 0;
  int requests_made = 0;
};

}  // namespace spillway::ledger
