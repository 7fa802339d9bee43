#include "core/crypto/handover.hpp"
#include "core/request/grant.hpp"
#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

struct Restored : World {
  // A job of the time that the restore will lose, as its site remembers it.
  ReturnedJob lost(const JobRequest& wanted, const std::string& signer = "acme") {
    const std::string text = sign_request(wanted, key_of(signer));
    const Job job = ok(books->post(wanted.tenant, text, key_of(signer).public_key()));
    news();
    return {job.id, job.request, text, job.posted_at};
  }

  void go_back(std::optional<std::int64_t> highest_id = {}) {
    SqliteStore in_copy{copy};
    RecordingStore recorded{in_copy};
    ok(skip_lost_ids(recorded, highest_id, clock.now()));
    restore(copy);
  }

  std::size_t refusals(const std::vector<ReturnedJob>& jobs) {
    return ok(books->take_back("hilltop", jobs)).size();
  }
  Job job_of(const ReturnedJob& returned) { return ok(books->job(admin, returned.job)); }

  JobRequest of_member(const std::string& id, Money budget) {
    JobRequest wanted = request(id);
    wanted.grants = {sign_grant(
        {books->id(), "acme", "ana", key_of("ana").public_key(), wanted.expires_at, budget},
        key_of("acme"))};
    return wanted;
  }

  sqlite::Database copy = backup();
};

TEST_CASE_METHOD(Restored, "A restored ledger gives out no id again") {
  lost(request("first"));
  SECTION("where the lost books can be read, it goes on after them") {
    SqliteStore in_copy{copy};
    CHECK_FALSE(highest_lost_id(store, in_copy));
    go_back(highest_lost_id(in_copy, store));
    CHECK(posted().id == "2");
  }
  SECTION("else it skips more the older the backup is, so two restores share no id") {
    go_back();
    const std::string early = posted().id;
    clock.advance(1h);
    copy = backup();
    go_back();
    CHECK(std::stoll(early) > 100'000);
    CHECK(std::stoll(posted().id) > std::stoll(early) + 360'000);
  }
}

TEST_CASE_METHOD(Restored,
                 "A site's reports wait until it has handed back its jobs, which are then paid") {
  ReturnedJob running = lost(request("running"));
  ReturnedJob ended = lost(request("ended"));
  ended.ended = true;
  go_back();
  CHECK(reason_of(books->report("hilltop", {.cursor = cursor})) == "out_of_sequence");
  CHECK(refusals({{running.job, running.request}}) == 1);
  const Job again = ok(post(request("ended", "1-2")));

  for (int repeat = 0; repeat < 2; ++repeat) CHECK(refusals({running, ended}) == 0);
  CHECK(job_of(running).held == units(10));
  CHECK(ok(books->job_by_request_id("acme", "ended"))->id == again.id);
  charge(job_of(ended), units(4));
  set_state(job_of(ended), JobState::completed);
  CHECK(job_of(ended).cost == units(4));
  CHECK(balance().available == units(66));
  CHECK(ok(books->cancel("acme", running.job)).status.state == JobState::posted);
  CHECK(balanced());
}

TEST_CASE_METHOD(
    Restored,
    "A tenant and its credit that were lost too are paid for once the admin adds them again") {
  const Party cleo = party(Role::tenant, "cleo");
  ok(books->add_party(cleo));
  ok(books->credit({"cleo", units(30), "cleo's"}));
  JobRequest wanted = request("one");
  wanted.tenant = "cleo";
  const ReturnedJob job = lost(wanted, "cleo");
  go_back();
  CHECK(refusals({job}) == 0);
  charge(job_of(job), units(6));
  const std::string month = ok(books->monthly_accounts(admin, "hilltop")).back().period;
  CHECK(balance("cleo").unpaid == units(6));
  CHECK_FALSE(ok(books->party_with(cleo.key)).has_value());

  clock.advance(std::chrono::days{31});
  SECTION("with the same key") {
    ok(books->add_party(cleo));
    ok(books->credit({"cleo", units(30), "cleo's"}));
    CHECK(balance("cleo").unpaid == Money{});
    CHECK(balance("cleo").held == units(4));
    CHECK(balance("cleo").available == units(20));
    const auto earned = ok(books->monthly_accounts(admin, "hilltop")).front();
    CHECK((earned.period == month && earned.charges == units(6)));
  }
  SECTION("but not if the site had made it up") {
    ok(books->change_key({"cleo", key_of("the real one").public_key()}));
    ok(books->credit({"cleo", units(30), "cleo's"}));
    CHECK(balance("cleo").available == units(30));
  }
  CHECK(balanced());
}

TEST_CASE_METHOD(Restored, "Members and handovers of the lost time come back with their jobs") {
  const JobRequest granted = of_member("ana's", units(10));
  ok(books->add_member("acme", granted.grants[0]));
  ReturnedJob before = lost(granted, "ana");
  const std::string handover =
      sign_handover(key_of("acme"), key_of("next").public_key(), clock.now());
  ok(books->hand_over(handover));
  ReturnedJob after = lost(request("after"), "next");
  before.handovers = after.handovers = {handover};
  go_back();
  CHECK(refusals({before, after}) == 0);
  CHECK(job_of(before).member == "ana");
  CHECK(ok(books->members("acme", "")).items.at(0).held == units(10));
  CHECK_FALSE(ok(books->party_with(acme.key)).has_value());
}

TEST_CASE_METHOD(Restored, "A site can hand back nothing that could not have been posted") {
  const auto returned = [&](const JobRequest& wanted, const std::string& signer) {
    const std::string text = sign_request(wanted, key_of(signer));
    return ReturnedJob{"1", digest_of(text), text, clock.now()};
  };
  JobRequest wanted = request("made up");
  SECTION("signed by another") { CHECK(refusals({returned(wanted, "hilltop")}) == 1); }
  SECTION("for another site") {
    wanted.site = "valley";
    CHECK(refusals({returned(wanted, "acme")}) == 1);
  }
  SECTION("of an unknown tenant, with no restore") {
    wanted.tenant = "nobody";
    CHECK(refusals({returned(wanted, "nobody")}) == 1);
  }
  SECTION("by a revoked key") {
    go_back();
    ok(books->change_key({"acme"}));
    CHECK(refusals({returned(wanted, "acme")}) == 1);
  }
  SECTION("by a key that was handed over before the backup") {
    ok(books->hand_over(sign_handover(key_of("acme"), key_of("next").public_key(), clock.now())));
    copy = backup();
    go_back();
    CHECK(refusals({returned(wanted, "acme")}) == 1);
  }
  SECTION("by a key that the site itself gave a lost tenant, and the admin has replaced") {
    go_back();
    wanted.tenant = "cleo";
    ReturnedJob first = returned(wanted, "made up");
    first.ended = true;
    first.handovers = {
        sign_handover(key_of("made up"), key_of("made up too").public_key(), clock.now())};
    CHECK(refusals({first}) == 0);
    ok(books->change_key({"cleo", key_of("cleo").public_key()}));
    wanted.request_id = "second";
    ReturnedJob second = returned(wanted, "made up");
    second.job = "2";
    CHECK(refusals({second}) == 1);
  }
  SECTION("by a key that was handed over after the restore, once the site has reported again") {
    go_back();
    ok(books->hand_over(sign_handover(key_of("acme"), key_of("next").public_key(), clock.now())));
    ok(send({next(Job{}, {.state = JobState::running})}));
    CHECK(refusals({returned(wanted, "acme")}) == 1);
  }
  SECTION("by an expired member") {
    wanted = of_member("ana's", units(50));
    ok(books->add_member("acme", wanted.grants[0]));
    clock.advance(std::chrono::days{31});
    CHECK(refusals({returned(wanted, "ana")}) == 1);
  }
  SECTION("by the key of a workflow whose head has ended") {
    JobRequest first = request("head");
    first.spec.workflow = true;
    first.spec.secrets[head_key_variable] = {std::string(64, 'x')};
    first.head_grant = sign_grant(
        {books->id(), "acme", "", key_of("flow").public_key(), first.expires_at, units(50), "head"},
        key_of("acme"));
    ok(books->cancel("acme", ok(post(first)).id));
    wanted.grants = {first.head_grant};
    CHECK(refusals({returned(wanted, "flow")}) == 1);
  }
  SECTION("by a revoked member") {
    wanted = of_member("ana's", units(50));
    ok(books->add_member("acme", wanted.grants[0]));
    ok(books->revoke_member("acme", "ana"));
    CHECK(refusals({returned(wanted, "ana")}) == 1);
  }
  SECTION("beyond a member's budget") {
    const ReturnedJob job = returned(of_member("ana's", Money{}), "ana");
    CHECK(refusals({job}) == 0);
    charge(job_of(job), units(10));
    ok(books->sweep());
  }
  CHECK(balance().available == units(100));
}

}  // namespace
}  // namespace spillway::ledger
