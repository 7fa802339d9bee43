#include "tests/unit/ledger/world.hpp"

namespace spillway::ledger {

TEST_CASE_METHOD(World, "The feed hands a site its requests, again and again until they end") {
  const Job first = posted();
  const Job second = posted();
  const auto entries = news();
  REQUIRE(entries.size() == 2);
  CHECK(entries[0].tenant == "acme");
  CHECK(digest_of(entries[0].signed_request) == first.request);
  CHECK(news().empty());
  CHECK(ok(books->feed("valley", "")).entries.empty());

  set_state(first, JobState::completed);
  restart();
  CHECK(news().empty());
  cursor.clear();
  const auto again = news();
  REQUIRE(again.size() == 1);
  CHECK(again[0].job == second.id);
}

TEST_CASE_METHOD(World, "A page of the feed is bounded in entries and in bytes") {
  ok(books->credit({"acme", units(10'000), "more"}));
  std::size_t first_page = 0;
  SECTION("entries") {
    first_page = 256;
    for (int count = 0; count < 257; ++count) posted();
  }
  SECTION("bytes") {
    first_page = 1;
    JobRequest large = request("large");
    large.spec.script.data.append(3'000'000, '#');
    ok(post(large));
    posted();
  }
  const FeedPage page = ok(books->feed("hilltop", ""));
  CHECK(page.entries.size() == first_page);
  CHECK(page.more);
  const FeedPage rest = ok(books->feed("hilltop", page.cursor));
  CHECK(rest.entries.size() == 1);
  CHECK_FALSE(rest.more);
}

TEST_CASE_METHOD(World, "A restored ledger knows no later cursor, even once it has grown as far") {
  fetched();
  const std::string shared_history = cursor;
  auto copy = backup();
  fetched();
  restore(copy);
  CHECK(reason_of(books->feed("hilltop", cursor)) == "out_of_sequence");
  posted();
  posted();
  CHECK(reason_of(books->feed("hilltop", cursor)) == "out_of_sequence");
  CHECK(ok(books->feed("hilltop", shared_history)).entries.size() == 2);
  CHECK(reason_of(books->feed("valley", shared_history)) == "out_of_sequence");
  CHECK(reason_of(books->feed("hilltop", "nonsense")) == "out_of_sequence");
}

TEST_CASE_METHOD(World, "A job that the site has not fetched is cancelled at once") {
  const Job job = ok(books->cancel("acme", posted().id));
  CHECK(job.status.state == JobState::cancelled);
  CHECK(job.status.reason_code == ReasonCode::cancelled_by_tenant);
  CHECK(job.cost == Money{});
  CHECK(balance().available == units(100));
  const auto entries = news();
  REQUIRE(entries.size() == 1);
  CHECK(entries[0].kind == FeedKind::closed);
}

TEST_CASE_METHOD(World, "The site decides the end of a job that it may have") {
  const Job job = posted();
  SECTION("it fetched the job") { ok(books->feed("hilltop", "")); }
  SECTION("the ledger has restarted since") { restart(); }
  SECTION("it reports on the job, which it has from before a restore") {
    set_state(job, JobState::pending);
  }
  CHECK(ok(books->cancel("acme", job.id)).cancel_requested);
  CHECK_FALSE(is_final(ok(books->cancel("acme", job.id)).status.state));
  CHECK(balance().held == units(10));
  const auto entries = news();
  REQUIRE(entries.size() == 2);
  CHECK(entries[0].cancelled);
  CHECK(entries[1].kind == FeedKind::cancel);

  set_state(job, JobState::completed);
  CHECK(ok(books->cancel("acme", job.id)).status.state == JobState::completed);
  CHECK(news().empty());
}

TEST_CASE_METHOD(World, "The ledger cancels an expired job only if the site has not fetched it") {
  const Job at_site = fetched();
  const Job unfetched = posted();
  clock.step_wall(30 * 24h - 1s);
  CHECK(ok(books->sweep()).empty());
  clock.step_wall(1s);
  CHECK(ok(books->sweep()).size() == 1);
  CHECK(seen(at_site).status.state == JobState::posted);
  CHECK(seen(unfetched).status.state == JobState::cancelled);
  CHECK(seen(unfetched).status.reason_code == ReasonCode::expired);
  CHECK(balance().held == units(10));
}

TEST_CASE_METHOD(World, "The ledger's timers stand still during a site's maintenance") {
  const Job job = posted();
  Offering offering = offering_at("hilltop");
  offering.maintenance = {{clock.now() + 24h, clock.now() + 3 * 24h},
                          {clock.now() + 2 * 24h, clock.now() + 4 * 24h}};
  ok(books->publish("hilltop", offering));
  SECTION("the request's expiry") { clock.step_wall(33 * 24h - 1s); }
  SECTION("the site's silence") { clock.advance(10 * 24h - 1s); }
  CHECK(ok(books->sweep()).empty());
  clock.advance(1s);
  CHECK(ok(books->sweep()).size() == 1);
  CHECK(seen(job).status.state == JobState::cancelled);
}

TEST_CASE_METHOD(World, "A vanished site's jobs end, and their escrow goes back") {
  const Job running = fetched();
  set_state(running, JobState::running);
  charge(running, units(2));
  const Job unfetched = posted();
  CHECK(ok(books->offers("")).items.at(0).online);
  clock.advance(7 * 24h - 1s);
  CHECK(ok(books->sweep()).empty());
  CHECK_FALSE(ok(books->offers("")).items.at(0).online);
  clock.advance(1s);
  CHECK(ok(books->sweep()).size() == 2);
  CHECK(seen(running).status.state == JobState::lost);
  for (const Job& job : {running, unfetched})
    CHECK(seen(job).status.reason_code == ReasonCode::site_timeout);
  CHECK(seen(unfetched).status.state == JobState::cancelled);
  CHECK(balance().available == units(98));
  CHECK(reason_of(post(request("too late"))) == "not_offered");
  CHECK(ok(books->log("acme", {running.id})).complete);

  const auto entries = news();
  REQUIRE(entries.size() == 2);
  for (const FeedEntry& entry : entries) CHECK(entry.kind == FeedKind::closed);
  charge(running, units(3));
  set_state(running, JobState::completed);
  CHECK(seen(running).status.state == JobState::lost);
  CHECK(balance("hilltop").unpaid == units(3));
  CHECK(reason_of(post(request("it is back"))) == "success");
}

TEST_CASE_METHOD(World, "A site's silence counts the ledger's running time alone") {
  fetched();
  clock.advance(4 * 24h);
  ok(books->sweep());
  clock.step_wall(10 * 24h);
  CHECK(ok(books->sweep()).empty());
  std::size_t closings = 1;
  SECTION("across a restart") {}
  SECTION("and starts anew at a call, though the ledger dies right after it") {
    ok(books->greet("hilltop"));
    closings = 0;
  }
  clock.advance(10 * 24h);
  restart();
  CHECK(ok(books->sweep()).empty());
  clock.advance(3 * 24h);
  CHECK(ok(books->sweep()).size() == closings);
}

}  // namespace spillway::ledger
