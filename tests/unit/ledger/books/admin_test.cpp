#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

struct AdminWorld : World {
  Money fees() { return ok(books->trial_balance()).fees; }
  MonthlyAccount month_of(const std::string& name) {
    return ok(books->monthly_accounts(admin, name)).back();
  }

  std::string acts_since(std::size_t first) {
    std::string acts;
    for (const AdminAct& each : ok(books->audit(std::to_string(first))).items)
      acts += each.act + " ";
    return acts;
  }

  std::size_t acts_so_far = ok(books->audit("")).items.size();
};

}  // namespace

TEST_CASE_METHOD(AdminWorld, "A fee follows a job's total, at the rate of its posting") {
  const Job free = fetched();
  ok(books->set_fee({units(10)}));
  const Job job = fetched();
  ok(books->set_fee({units(50)}));
  charge(free, units(1));
  for (int times = 0; times < 4; ++times) charge(job, Money{5});
  CHECK(fees() == Money{2});
  charge(job, units(4) - Money{20});
  CHECK(fees() == Money{400'000});
  CHECK(balance("hilltop").available == Money{4'600'000});
  CHECK(month_of("hilltop").fees == fees());
  CHECK(month_of("@market").closing == fees());
  CHECK(ok(books->offers("")).items.at(0).fee_percent == units(50));

  SECTION("and a credit takes it back") {}
  SECTION("also after both have been paid out") {
    ok(books->withdraw(Role::site, {"hilltop", Money{4'600'000}, "earnings"}));
    ok(books->withdraw(Role::site, {"@market", Money{400'000}, "fees"}));
  }
  const Money before = fees();
  charge(job, -units(4));
  CHECK(fees() == before - Money{400'000});
  CHECK(balance().available + balance().held + balance().owed == units(99));
  CHECK(balanced());
  CHECK(reason_of(books->set_fee({units(100)})) == "invalid");
}

TEST_CASE_METHOD(AdminWorld, "A transfer is booked once, both sides see it, and it can be undone") {
  const DisputeTransfer wanted{"acme", "hilltop", units(7), "Case-1", "a broken node"};
  for (int times = 0; times < 2; ++times)
    CHECK(ok(books->transfer(wanted)).at(1).available == units(7));
  CHECK(reason_of(books->transfer({"bolt", "hilltop", units(7), "case-1", "again"})) == "conflict");
  CHECK(reason_of(books->transfer({"hilltop", "bolt", units(8), "b", "too much"})) ==
        "insufficient_credit");
  CHECK(reason_of(books->transfer({"acme", "acme", units(1), "c", "itself"})) == "invalid");
  CHECK(reason_of(books->transfer({"acme", "nobody", units(1), "d", "unknown"})) == "not_found");
  CHECK(month_of("acme").transfers == -units(7));
  const auto payments = [&](const char* name) {
    return ok(books->payments(admin, name, "", "")).items;
  };
  CHECK(in_words(payments("hilltop").at(0)) == "transfer from acme");
  CHECK(std::ranges::count(payments("bolt"), PaymentKind::transfer, &Payment::kind) == 0);
  CHECK(ok(books->reverse("case-1")).available == units(100));
  CHECK(in_words(payments("acme").back()) == "reversed transfer to hilltop");
  CHECK(payments("acme").back().reference == "Case-1");
  CHECK(acts_since(acts_so_far) == "transfer reverse ");
  CHECK(balanced());
}

TEST_CASE_METHOD(AdminWorld,
                 "A suspension refuses new jobs, but not the repeat of an earlier one") {
  const std::string name = GENERATE("acme", "hilltop");
  const JobRequest first = request("first");
  const Job job = ok(post(first));
  for (int times = 0; times < 2; ++times) ok(books->suspend(name, "a reason"));
  CHECK(has(why(post(request("second"))), "a reason"));
  CHECK(ok(post(first)).id == job.id);
  ok(books->resume(name));
  ok(post(request("second")));
  CHECK(acts_since(acts_so_far) == "suspend resume ");
}

TEST_CASE_METHOD(AdminWorld, "A closed job is lost if it may have run, and frees its escrow") {
  const Job ran = fetched();
  charge(ran, units(1));
  CHECK(ok(books->close_job(ran.id, "gone")).status.state == JobState::lost);
  CHECK(ok(books->close_job(posted().id, "gone")).status.state == JobState::cancelled);
  CHECK(reason_of(books->close_job(ran.id, "another reason")) == "conflict");
  CHECK(balance().available == units(99));
  CHECK(news().at(0).kind == FeedKind::closed);
}

TEST_CASE_METHOD(AdminWorld, "The parties and the figures show what is open, and who has called") {
  charge(fetched(), units(11));
  fetched();
  books->note_contact("acme");
  const Timestamp called = clock.now();
  clock.advance(61s);
  ok(books->sweep());
  restart();
  const auto parties = ok(books->parties("")).items;
  CHECK(parties.at(0).last_contact == called);
  CHECK_FALSE(parties.at(1).last_contact);
  CHECK(parties.at(0).open_jobs == 2);
  CHECK(parties.at(2).open_jobs == 2);
  news();
  const Figures figures = ok(books->figures());
  CHECK(std::tuple{figures.sites, figures.sites_online, figures.open_jobs} == std::tuple{2, 1, 2});
  CHECK(std::pair{figures.escrow, figures.unpaid} == std::pair{10.0, 1.0});
}

TEST_CASE_METHOD(AdminWorld, "The audit log names a new admin's key, and takes no change") {
  restart();
  admin.key = key_of("new admin").public_key();
  restart();
  for (int times = 0; times < 2; ++times) ok(books->change_key({"bolt"}));
  CHECK(acts_since(acts_so_far) == "admin-key revoke-key ");
  for (const char* sql : {"UPDATE audit SET act = 'x'", "DELETE FROM audit"})
    CHECK(has(why(tamper(sql)), "append-only"));
}

}  // namespace spillway::ledger
