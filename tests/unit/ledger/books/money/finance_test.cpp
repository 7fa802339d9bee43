#include "core/crypto/handover.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {

TEST_CASE_METHOD(World, "A reference pays once, and can be reversed once") {
  charge(fetched(), units(4));
  for (int attempt = 0; attempt < 2; ++attempt) {
    CHECK(ok(books->withdraw(Role::tenant, {"bolt", units(30), "out-1"})).available == units(70));
    CHECK(ok(books->withdraw(Role::site, {"hilltop", units(3), "out-2"})).available == units(1));
  }
  CHECK(reason_of(books->withdraw(Role::tenant, {"bolt", units(31), "out-1"})) == "conflict");
  CHECK(reason_of(books->credit({"bolt", units(30), "out-1"})) == "conflict");
  for (int attempt = 0; attempt < 2; ++attempt) {
    CHECK(ok(books->reverse("out-1")).available == units(100));
    CHECK(ok(books->reverse("out-2")).available == units(4));
  }
  CHECK(reason_of(books->withdraw(Role::tenant, {"bolt", units(30), "out-1"})) == "conflict");
  CHECK(ok(books->reverse("first of bolt")).available == Money{});
  CHECK(balanced());
}

TEST_CASE_METHOD(World, "Nobody is paid what it does not have") {
  fetched();
  CHECK(reason_of(books->withdraw(Role::tenant, {"acme", units(91), "a"})) ==
        "insufficient_credit");
  CHECK(reason_of(books->withdraw(Role::site, {"hilltop", {1}, "b"})) == "insufficient_credit");
  CHECK(reason_of(books->reverse("first of acme")) == "insufficient_credit");
  CHECK(reason_of(books->withdraw(Role::tenant, {"acme", units(-1), "c"})) == "invalid");
  CHECK(reason_of(books->withdraw(Role::site, {"acme", units(1), "d"})) == "not_found");
  CHECK(reason_of(books->reverse("unheard of")) == "not_found");
  CHECK(balance().available == units(90));
}

TEST_CASE_METHOD(World,
                 "Use that arrives late is booked in its month, and the next opens with the rest") {
  const Job job = fetched();
  UsageRecord late = record(job, units(4));
  late.start = clock.now();
  clock.step_wall(std::chrono::days{20});
  ok(send({next(late)}));
  ok(books->withdraw(Role::tenant, {"acme", units(5), "out"}));
  const auto months = ok(books->monthly_accounts(acme, ""));
  REQUIRE(months.size() == 2);
  const auto figures = [](const MonthlyAccount& month) {
    return std::vector{month.opening, month.deposits, month.charges,
                       month.payouts, month.held,     month.closing};
  };
  CHECK(figures(months[0]) ==
        std::vector{units(0), units(100), units(4), units(0), units(6), units(96)});
  CHECK(figures(months[1]) ==
        std::vector{units(96), units(0), units(0), units(5), units(6), units(91)});
  CHECK(reason_of(books->monthly_accounts(acme, "bolt")) == "forbidden");
}

TEST_CASE_METHOD(World, "Only a party's present key can hand over") {
  const auto hand = [&](const std::string& from, const std::string& to) {
    return reason_of(
        books->hand_over(sign_handover(key_of(from), key_of(to).public_key(), clock.now())));
  };
  const auto holder = [&](const std::string& key) {
    return ok(books->party_with(key_of(key).public_key())).value_or(Party{}).name;
  };
  CHECK(hand("acme", "bolt") == "conflict");
  CHECK(hand("acme", "second") == "success");
  CHECK(hand("acme", "second") == "success");
  CHECK(hand("acme", "thief") == "forbidden");
  CHECK(hand("admin", "thief") == "forbidden");
  CHECK(holder("acme").empty());
  CHECK(holder("second") == "acme");

  ok(books->change_key({"acme"}));
  CHECK(holder("second").empty());
  CHECK(hand("second", "thief") == "forbidden");
  CHECK(reason_of(books->change_key({"acme", key_of("second").public_key()})) == "conflict");
  ok(books->change_key({"acme", key_of("third").public_key()}));
  CHECK(holder("third") == "acme");
  CHECK(balance().available == units(100));
}

TEST_CASE_METHOD(World, "The entries, the days and the chains show what was settled") {
  const Job job = fetched();
  for (const std::int64_t cpu_seconds :
       {std::int64_t{60}, std::numeric_limits<std::int64_t>::max()}) {
    UsageRecord used = record(job, units(2));
    used.start = used.end = clock.now();
    used.quantities.cpu_seconds = cpu_seconds;
    ok(send({next(used)}));
  }
  std::string purposes;
  for (const Entry& entry : ok(books->entries(admin, "1")).items) purposes += entry.purpose + " ";
  CHECK(purposes == "credit hold charge charge ");

  const auto days = ok(books->daily_use(admin, "tenant", 1));
  REQUIRE(days.size() == 1);
  CHECK((days[0].key == "acme" && days[0].amount == units(4)));
  CHECK(days[0].cpu_seconds == std::int64_t{1} << 44);
  CHECK(ok(books->daily_use(party(Role::tenant, "bolt"), "site", 1)).empty());
  CHECK(ok(books->chains(acme)).at(0).last_use == clock.now());
  CHECK(ok(books->chains(party(Role::tenant, "bolt"))).empty());
}

}  // namespace spillway::ledger
