#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {
namespace {

struct MoveWorld : World {
  MoveWorld() {
    for (const std::string site : {"hilltop", "valley"}) {
      Offering offering = offering_at(site);
      offering.features = own_features();
      offering.tenants = {tenant_mark(site, acme.key)};
      ok(books->publish(site, offering));
    }
    JobRequest first = request("moving", "1-2");
    first.move = Move{10s};
    posting.signed_request = sign_request(first, key_of("acme"));
    second = first;
    second.site = "valley";
    second.move = {10s, 1, digest_of(posting.signed_request)};
  }

  Result<Job> post_both() {
    posting.moves = {sign_request(second, key_of("acme"))};
    return books->post("acme", OpenedPosting{posting, acme.key});
  }

  // Valley keeps calling.
  void pass(Seconds time) {
    clock.advance(time);
    ok(books->greet("valley"));
    ok(books->sweep());
  }

  std::vector<FeedEntry> at_valley() { return ok(books->feed("valley", "")).entries; }

  void withdraw(const Job& job) {
    ok(send({next(job, status_with(JobState::cancelled, {ReasonCode::withdrawn, "given up"}))}));
  }

  Posting posting;
  JobRequest second;
};

}  // namespace

TEST_CASE_METHOD(MoveWorld, "A job that its site has not fetched moves by itself") {
  const Job job = ok(post_both());
  CHECK(job.next_sites == std::vector<std::string>{"valley"});
  CHECK(job.moves_at == clock.now() + 10s);
  ok(books->cancel_task("acme", job.id, 2));
  pass(9s);
  CHECK(seen(job).site == "hilltop");
  pass(1s);
  CHECK(seen(job).site == "valley");
  CHECK(balance().held == job.ceiling);
  CHECK(std::ranges::count(news(), FeedKind::request, &FeedEntry::kind) == 0);
  const auto entries = at_valley();
  REQUIRE(entries.size() == 2);
  CHECK(entries[0].signed_request == posting.moves[0]);
  CHECK(entries[1].kind == FeedKind::cancel_task);
  CHECK(ok(books->posting_of(acme, job.id)).signed_request == posting.moves[0]);
}

TEST_CASE_METHOD(MoveWorld, "A fetched job moves only on its site's word") {
  const Job job = ok(post_both());
  news();
  pass(1h);
  CHECK(seen(job).site == "hilltop");
  CHECK(has(seen(job).site_trouble, "offline"));
  CHECK(news().at(0).kind == FeedKind::withdraw);
  SECTION("that it has given it up") {
    withdraw(job);
    CHECK(seen(job).site == "valley");
    CHECK(seen(job).status.state == JobState::posted);
    set_state(job, JobState::failed);
    CHECK(seen(job).status.state == JobState::posted);
  }
  SECTION("but not to a site that has been suspended meanwhile") {
    ok(books->suspend("valley", "fraud"));
    withdraw(job);
    CHECK(at_valley().empty());
    CHECK(balance().held == Money{});
  }
  SECTION("and not once it has started") {
    set_state(job, JobState::running);
    pass(1h);
    CHECK(at_valley().empty());
  }
  SECTION("or been cancelled") {
    ok(books->cancel("acme", job.id));
    withdraw(job);
    CHECK(seen(job).status.reason_code == ReasonCode::cancelled_by_tenant);
    CHECK(at_valley().empty());
    CHECK(balance().held == Money{});
  }
}

TEST_CASE_METHOD(MoveWorld,
                 "A job stays while it is held, and for good once another depends on it") {
  const Job job = ok(post_both());
  ok(books->set_hold("acme", job.id, true));
  pass(20s);
  JobRequest later = request("later");
  later.spec.conditions.dependencies = {{After::success, job.id, job.request}};
  ok(post(later));
  ok(books->set_hold("acme", job.id, false));
  pass(20s);
  CHECK(seen(job).site == "hilltop");
  CHECK(seen(job).next_sites.empty());
}

TEST_CASE_METHOD(MoveWorld, "A move must be the same job under the same ceiling") {
  SECTION("ceiling") { second.ceiling += Money{1}; }
  SECTION("request id") { second.request_id = "other"; }
  SECTION("site") { second.site = "hilltop"; }
  CHECK(has(why(post_both()), "not the same job"));
}

TEST_CASE_METHOD(MoveWorld, "A restored ledger gives out no job that may have moved meanwhile") {
  const Job job = ok(post_both());
  auto copy = backup();
  pass(10s);
  put_back(copy);
  ok(skip_lost_ids(store, std::nullopt, clock.now()));
  restart();
  const FeedEntry withheld = news().at(0);
  CHECK((withheld.is_withheld && withheld.signed_request.empty()));
  SECTION("and the other site hands it back") {
    ok(books->take_back("valley", {{job.id, digest_of(posting.moves[0]), posting.moves[0]}}));
    CHECK(seen(job).site == "valley");
  }
  SECTION("until the other site has called without it") {
    at_valley();
    pass(1s);
    CHECK(news().at(0).signed_request == posting.signed_request);
  }
}

}  // namespace spillway::ledger
