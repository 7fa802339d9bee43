#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

struct Deadlines : World {
  // The daemon goes on calling all the while.
  void pass(std::chrono::hours time) {
    for (; time > 0h; time -= 1h) {
      clock.advance(1h);
      news();
      ok(books->sweep());
    }
  }
};

SCENARIO_METHOD(Deadlines, "An end that a calling site never confirms frees the escrow") {
  const Job job = fetched();
  GIVEN("a cancel") {
    set_state(job, JobState::running);
    ok(books->cancel("acme", job.id));
    pass(100h);
    WHEN("the ledger is down for a month, or its clock steps") {
      clock.advance(720h);
      restart();
    }
    WHEN("it is not") {}
    pass(67h);
    CHECK(seen(job).status.state == JobState::running);
    pass(1h);
    CHECK(seen(job).status.state == JobState::lost);
    CHECK(seen(job).status.reason_code == ReasonCode::site_timeout);
    CHECK(balance().available == units(100));
  }
  GIVEN("an expiry") {
    set_state(job, JobState::pending);
    pass(720h + 167h);
    CHECK(seen(job).status.state == JobState::pending);
    WHEN("the site says that it had started") {
      set_state(job, JobState::running);
      pass(400h);
      CHECK(seen(job).status.state == JobState::running);
    }
    WHEN("it says nothing") {
      pass(1h);
      CHECK(seen(job).status.state == JobState::lost);
      CHECK(balance().held == Money{});
    }
  }
  CHECK(balanced());
}

TEST_CASE_METHOD(World, "A site that is not working is not online") {
  Offering offering = offering_at("hilltop");
  CHECK(ok(books->offers("")).items.at(0).online);
  offering.trouble = "its Slurm does not answer";
  ok(books->publish("hilltop", offering));
  CHECK_FALSE(ok(books->offers("")).items.at(0).online);
}

TEST_CASE_METHOD(
    World, "One daemon serves a site until it falls silent, also across a restart of the ledger") {
  ok(books->admit_daemon("hilltop", "first", true));
  ok(books->admit_daemon("valley", "second", true));
  clock.advance(9s);
  CHECK(has(why(books->admit_daemon("hilltop", "second", true)), "another daemon, 'first',"));
  restart();
  CHECK(reason_of(books->admit_daemon("hilltop", "second", true)) == "conflict");
  ok(books->admit_daemon("hilltop", "first", true));
  clock.advance(10s);
  // The file service of one that has given up goes on asking for file calls.
  CHECK(reason_of(books->admit_daemon("hilltop", "second", false)) == "conflict");
  ok(books->admit_daemon("hilltop", "second", true));
  CHECK(reason_of(books->admit_daemon("hilltop", "first", true)) == "conflict");
}

TEST_CASE_METHOD(World,
                 "Adding a party again with a key that is no longer taken names replace-key") {
  ok(books->add_party(acme));
  ok(books->change_key({"acme"}));
  CHECK(has(why(books->add_party(acme)), "replace-key"));
  ok(books->change_key({"acme", key_of("new").public_key()}));
  CHECK(has(why(books->add_party(acme)), "replace-key"));
  CHECK(ok(books->party_with(key_of("new").public_key())).has_value());
}

}  // namespace
}  // namespace spillway::ledger
