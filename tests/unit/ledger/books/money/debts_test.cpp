#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

SCENARIO_METHOD(World, "A credit after a payout is owed until the site's earnings cover it") {
  const Job first = fetched();
  charge(first, units(8));
  ok(books->withdraw(Role::site, {"hilltop", units(7), "payout"}));

  GIVEN("that the job has ended") {
    set_state(first, JobState::completed);
    charge(first, -units(5));
    CHECK(balance().available == units(93));
    CHECK(balance().owed == units(4));
    CHECK(balance("hilltop").available == Money{});
    CHECK(balance("hilltop").owed == units(4));
    CHECK(seen(first).cost == units(3));
    CHECK(reason_of(books->withdraw(Role::tenant, {"acme", units(94), "refund"})) ==
          "insufficient_credit");
    for (const std::string name : {"acme", "hilltop"}) {
      const MonthlyAccount month = ok(books->monthly_accounts(admin, name)).back();
      CHECK(month.credits == units(5));
      CHECK(month.owed == units(4));
    }

    WHEN("the site earns again, in a later month") {
      clock.advance(std::chrono::days{31});
      news();
      const Job second = fetched();
      charge(second, units(3));
      CHECK(balance().owed == units(1));
      CHECK(reason_of(books->withdraw(Role::site, {"hilltop", units(1), "early"})) ==
            "insufficient_credit");
      charge(second, units(3));
      set_state(second, JobState::completed);
      CHECK(balance().owed == Money{});
      CHECK(balance().available == units(91));
      CHECK(balance("hilltop").available == units(2));
      const auto months = ok(books->monthly_accounts(admin, "acme"));
      CHECK(months.front().owed == units(4));
      CHECK(months.back().credits == Money{});
      CHECK(months.back().closing == units(91));
    }
    WHEN("the payout is reversed") {
      ok(books->reverse("payout"));
      CHECK(balance().available == units(97));
      CHECK(balance("hilltop").available == units(3));
    }
  }
  GIVEN("a run that is waived and runs again") {
    charge(first, -units(8));
    CHECK(balance().owed == units(7));
    charge(first, units(10));
    set_state(first, JobState::completed);
    CHECK(balance().unpaid == Money{});
    CHECK(balance().owed == Money{});
    CHECK(balance().available == units(90));
    CHECK(balance("hilltop").available == units(3));
  }
  CHECK(balanced());
}

}  // namespace
}  // namespace spillway::ledger
