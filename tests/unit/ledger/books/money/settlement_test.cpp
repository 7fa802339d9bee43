#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {

TEST_CASE_METHOD(World, "Usage pays the site, and the final state frees the rest") {
  const Job job = fetched();
  const std::vector batch{next(record(job, units(3))), next(job, {.state = JobState::completed})};
  ok(send(batch));
  ok(send(batch));
  CHECK(seen(job).cost == units(3));
  CHECK(balance().available == units(97));
  CHECK(balance().held == Money{});
  CHECK(balance("hilltop").available == units(3));
  const Greeting greeting = ok(books->greet("hilltop"));
  CHECK(greeting.last_report == 2);
  CHECK(greeting.usage == head);
  CHECK(ok(books->records_after("hilltop", 0)) == std::vector{batch[0].usage});
  CHECK(ok(books->records_after("hilltop", 1)).empty());
}

TEST_CASE_METHOD(World, "A status that is old, late, misplaced or 'posted' changes nothing") {
  const Job job = fetched();
  const Report old = next(job, {.state = JobState::pending});
  set_state(job, JobState::running);
  ok(send({old}));
  set_state(job, JobState::posted);
  set_state({.id = job.id, .request = "another job of that id"}, JobState::failed);
  ok(books->report("valley", {.reports = {next(job, {.state = JobState::failed})}}));
  CHECK(seen(job).status.state == JobState::running);
  set_state(job, JobState::completed);
  set_state(job, JobState::failed);
  CHECK(seen(job).status.state == JobState::completed);
}

TEST_CASE_METHOD(World, "A batch that does not continue the ledger's history is refused whole") {
  const Job job = fetched();
  charge(job, units(1));
  ReportBatch batch{1, {next(job, {.state = JobState::running})}};
  UsageRecord second = record(job, units(2));
  std::string_view expected = "out_of_sequence";
  SECTION("the ledger lacks earlier reports") { batch.after = 2; }
  SECTION("a gap") { second.seq = 3; }
  SECTION("a broken link") { second.prev = sha256_hex("other"); }
  SECTION("another record at a used number") { second.seq = 1; }
  SECTION("a new record under an old report's number") { reports_made = 0; }
  SECTION("another record in a repeated report") {
    second.seq = 1;
    reports_made = 0;
  }
  SECTION("another site's name") {
    second.site = "valley";
    expected = "invalid";
  }
  SECTION("another key") {
    batch.reports.push_back(
        {.number = ++reports_made, .usage = sign_usage(second, key_of("acme"))});
    expected = "invalid";
  }
  batch.reports.push_back(next(second));
  CHECK(reason_of(books->report("hilltop", batch)) == expected);
  CHECK(seen(job).status.state == JobState::posted);
  CHECK(seen(job).cost == units(1));
  CHECK(ok(books->greet("hilltop")).last_report == 1);
}

TEST_CASE_METHOD(World, "A stored record under a new report's number is not paid again") {
  const Job job = fetched();
  Report report = next(record(job, units(1)));
  ok(send({report}));
  report.number = 9;
  ok(send({report}));
  CHECK(seen(job).cost == units(1));
  CHECK(ok(books->greet("hilltop")).last_report == 9);
}

TEST_CASE_METHOD(World, "A record that no escrow stands behind is stored and all unpaid") {
  const Job job = fetched();
  UsageRecord used = record(job, units(4));
  SECTION("unknown job") { used.request = "unknown"; }
  SECTION("another tenant") { used.tenant = "bolt"; }
  SECTION("another currency") { used.currency = "EUR"; }
  SECTION("final job") { set_state(job, JobState::failed); }
  ok(send({next(used)}));
  CHECK(balance("hilltop").available == Money{});
  CHECK(balance("hilltop").unpaid == units(4));

  used.seq = 2;
  used.prev = head.hash;
  used.amount = units(-5);
  ok(send({next(used)}));
  CHECK(balance("hilltop").unpaid == Money{});
  CHECK(balance().available + balance().held == units(100));
  CHECK(ok(books->greet("hilltop")).usage.seq == 2);
  CHECK(balanced());
}

TEST_CASE_METHOD(World, "A refund undoes the unpaid part first, and never more than was paid") {
  const Job other = fetched();
  charge(other, units(5));
  const Job job = fetched();
  charge(job, units(12));
  CHECK(seen(job).cost == units(10));
  CHECK(balance().unpaid == units(2));

  charge(job, units(-3));
  CHECK(balance().unpaid == Money{});
  CHECK(seen(job).cost == units(9));
  CHECK(seen(job).held == units(1));

  set_state(job, JobState::completed);
  charge(job, units(-50));
  CHECK(seen(job).cost == Money{});
  CHECK(seen(job).held == Money{});
  CHECK(balance().available == units(90));
  CHECK(balance("hilltop").available == units(5));
  CHECK(balanced());
}

TEST_CASE_METHOD(World, "Absurd amounts neither overflow the books nor block the chain") {
  const Job job = fetched();
  for (int count = 0; count < 12; ++count) {
    charge(job, money_max);
    charge(job, -money_max);
  }
  for (int count = 0; count < 12; ++count) charge(job, money_max);
  CHECK(balance("hilltop").unpaid == money_max);
  CHECK(balance().available == units(90));
  CHECK(balanced());
}

TEST_CASE_METHOD(World, "A tenant reads its own records, and a site its own chain") {
  charge(fetched(), units(1));
  charge({.request = "unknown", .tenant = "bolt"}, units(1));
  const auto count = [&](const Party& viewer, const std::string& site) {
    return ok(books->usage(viewer, {site}, "")).items.size();
  };
  CHECK(count(acme, "") == 1);
  CHECK(count(acme, "hilltop") == 1);
  CHECK(count(acme, "valley") == 0);
  CHECK(count(admin, "") == 2);
  CHECK(count(party(Role::site, "hilltop"), "") == 2);
  CHECK(count(party(Role::site, "valley"), "") == 0);
  CHECK(reason_of(books->usage(party(Role::site, "valley"), {"hilltop"}, "")) == "forbidden");
  CHECK(reason_of(books->usage(party(Role::site, "valley"), {}, "hilltop.0")) == "invalid");
  CHECK(reason_of(books->usage(acme, {"nowhere"}, "")) == "not_found");
}

TEST_CASE_METHOD(World, "The books are append-only, and the trial balance finds tampering") {
  charge(fetched(), units(1));
  for (const char* sql : {"UPDATE transfers SET amount = 1", "DELETE FROM transfers",
                          "UPDATE records SET tenant = 'bolt'", "DELETE FROM records"}) {
    CHECK(has(why(tamper(sql)), "append-only"));
  }
  CHECK(balanced());
  SECTION("money moved without a transfer") {
    ok(tamper("UPDATE accounts SET balance = balance + 1 WHERE name = 'available/acme'"));
    ok(tamper("UPDATE accounts SET balance = balance - 1 WHERE name = 'available/bolt'"));
  }
  SECTION("a job's hold") { ok(tamper("UPDATE jobs SET held = held + 1")); }
  CHECK_FALSE(balanced());
}

}  // namespace spillway::ledger
