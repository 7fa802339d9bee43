#include "core/billing/legal_entity.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {

TEST_CASE_METHOD(World, "A credit counts in the month that bills it, and is no use") {
  const Job job = fetched();
  const std::string first = period_at(clock.now());
  UsageRecord old = record(job, units(4));
  old.start = old.end = clock.now();
  ok(send({next(old)}));
  clock.step_wall(std::chrono::days{20});
  UsageRecord beyond_escrow = record(job, units(9));
  beyond_escrow.start = beyond_escrow.end = clock.now();
  ok(send({next(beyond_escrow)}));
  UsageRecord credit = record(job, -units(1));
  credit.start = credit.end = old.end;
  credit.period = period_after(first);
  credit.corrects = {first};
  credit.credit = {"slow", "case"};
  ok(send({next(credit)}));

  SECTION("also once a migration has had the sums made anew") {
    for (const char* sql :
         {"DELETE FROM daily_use", "DELETE FROM last_use", "UPDATE ledger SET lacks_sums = 1"})
      ok(tamper(sql));
    restart();
    restart();
  }
  SECTION("as it is settled") {}
  const auto months = ok(books->monthly_accounts(acme, ""));
  for (const auto& [month, amount] :
       {std::pair{months.at(0), units(4)}, {months.at(1), units(8)}}) {
    CHECK(month.billed() == amount);
    CHECK(ok(books->monthly_use(acme, {.periods = month.period}, "")).items.at(0).amount == amount);
  }
  CHECK(ok(books->monthly_accounts(admin, "hilltop")).at(1).unpaid == units(2));
  CHECK(ok(books->daily_use(acme, "site", 1)).at(0).amount == units(8));
  CHECK(ok(books->chains(acme)).at(0).last_use == clock.now());
  CHECK(ok(books->monthly_use(party(Role::tenant, "bolt"), {}, "")).items.empty());
}

TEST_CASE_METHOD(World, "Billing details are the tenant's own, and for the sites that bill it") {
  const Party site = party(Role::site, "hilltop");
  const auto by = [&](const char* signer, const char* tenant) {
    return sign_billing_details({books->id(), tenant, clock.now(), {"Acme BV"}}, key_of(signer));
  };
  CHECK(reason_of(books->set_billing_details(acme, by("bolt", "acme"))) == "invalid");
  CHECK(reason_of(books->set_billing_details(acme, by("acme", "bolt"))) == "invalid");
  ok(books->set_billing_details(acme, by("acme", "acme")));
  CHECK(reason_of(books->billing_details(site, "acme")) == "not_found");
  charge(fetched(), units(1));
  CHECK(ok(books->billing_details(site, "acme")).details == by("acme", "acme"));
  CHECK(reason_of(books->billing_details(party(Role::tenant, "bolt"), "acme")) == "not_found");
  ok(books->change_key({"acme", key_of("another").public_key()}));
  CHECK(ok(books->billing_details(site, "acme")).details.empty());
}

TEST_CASE_METHOD(World, "A party reads only its own entries and payments") {
  charge(fetched(), units(1));
  const Party bolt = party(Role::tenant, "bolt");
  CHECK(ok(books->entries(bolt, "")).items.size() == 1);
  CHECK(ok(books->payments(bolt, "", "", "")).items.size() == 1);
  CHECK(ok(books->payments(admin, "", "", "")).items.size() == 2);
  CHECK(reason_of(books->payments(bolt, "acme", "", "")) == "forbidden");
}

TEST_CASE_METHOD(World, "An array's counts and its filter agree with its tasks") {
  const Job job = fetched("0-7");
  const auto agree = [&](const std::map<std::string, std::int64_t>& counts) {
    CHECK(ok(books->task_counts(acme, job.id)) == counts);
    for (const auto& [name, count] : counts) {
      const auto only = ok(books->tasks(acme, job.id, "", from_name<JobState>(name))).items;
      CHECK(std::ssize(only) == count);
      for (const Task& task : only) CHECK(name_of(task.status.status.state) == name);
    }
  };
  agree({{"posted", 8}});
  ok(send({next(job, {.state = JobState::running},
                {{1, {.state = JobState::failed}},
                 {2, {.state = JobState::running}},
                 {5, {.state = JobState::failed}}})}));
  agree({{"failed", 2}, {"running", 1}, {"pending", 5}});
  set_state(job, JobState::cancelled);
  agree({{"failed", 2}, {"cancelled", 6}});
}

}  // namespace spillway::ledger
