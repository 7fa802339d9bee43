// The promises of the port `Market`, held against each market.
#include "core/billing/statement.hpp"
#include "core/request/quote.hpp"
#include "tests/unit/chain/stalls.hpp"

namespace spillway::test {
namespace {

using ledger::reason_of;
using ledger::units;

constexpr int looks_max = 600;
constexpr Millis look_interval{100};

template <class Stall>
struct Site {
  Site() {
    restart();
    id = greet().id;
  }

  void restart() {
    market.reset();
    market = stall.open(loop);
    ok(await<void>(loop, [&](const auto& reply) { market->publish(stall_offering(), reply); }));
  }

  Greeting greet() {
    return ok(await<Greeting>(loop, [&](const auto& reply) { market->greet(reply); }));
  }
  Result<FeedPage> follow(const std::string& after, bool wait = false) {
    return await<FeedPage>(loop, [&](const auto& reply) { market->follow(after, wait, reply); });
  }
  Result<void> send(std::int64_t after, const std::vector<Report>& batch) {
    return await<void>(loop, [&](const auto& reply) { market->report({after, batch}, reply); });
  }

  // The one entry that the feed gains next.
  FeedEntry news() {
    const FeedPage page = ok(follow(cursor, true));
    cursor = page.cursor;
    REQUIRE(page.entries.size() == 1);
    return page.entries.front();
  }

  FeedEntry fetched() {
    const std::string job = stall.post();
    FeedEntry entry = news();
    REQUIRE(entry.job == job);
    entry.request = digest_of(entry.signed_request);
    return entry;
  }

  Report status(const FeedEntry& job, JobState state) {
    return {++reports, StatusReport{job.request, greet().now, {state}}};
  }
  Report usage(const FeedEntry& job, Money amount) {
    const std::string text = sign_usage({.ledger = id,
                                         .site = "hilltop",
                                         .seq = head.seq + 1,
                                         .prev = head.hash,
                                         .tenant = job.tenant,
                                         .job = job.job,
                                         .request = job.request,
                                         .amount = amount,
                                         .currency = "USD"},
                                        key);
    head = {head.seq + 1, sha256_hex(text)};
    return {.number = ++reports, .usage = text};
  }

  // What the tenant sees once its job is in this state and holds no money.
  Seen settled(const FeedEntry& job, std::string_view state) {
    Seen seen = stall.seen(job.job);
    for (int looks = 0; looks < looks_max && (seen.state != state || seen.held != Money{});
         ++looks) {
      std::this_thread::sleep_for(look_interval);
      seen = stall.seen(job.job);
    }
    CHECK(seen.state == state);
    CHECK(seen.held == Money{});
    return seen;
  }

  Stall stall;
  Loop loop;
  std::unique_ptr<Market> market;
  SecretKey key = ledger::key_of("hilltop");
  std::string id;
  std::string cursor;
  ChainHead head;
  std::int64_t reports = 0;
};

TEMPLATE_TEST_CASE("A market offers a signed request until its job ends, across a restart", "",
                   LedgerStall, ChainStall) {
  Site<TestType> site;
  CHECK(site.greet().site == "hilltop");
  CHECK(site.greet().currency == "USD");
  CHECK(ok(site.follow("")).entries.empty());
  const FeedEntry job = site.fetched();
  const JobRequest request = ok(open_request(job.signed_request, site.stall.tenant_key()));
  CHECK(request.ledger == site.id);
  CHECK(request.tenant == job.tenant);
  ok(check_terms(request, stall_offering()));

  site.restart();
  CHECK(site.greet().id == site.id);
  CHECK(ok(site.follow(site.cursor)).entries.empty());
  CHECK(ok(site.follow("")).entries.at(0).signed_request == job.signed_request);
  CHECK(reason_of(site.follow("9" + site.cursor)) == "out_of_sequence");

  ok(site.send(0, {site.status(job, JobState::failed)}));
  CHECK(ok(site.follow("")).entries.empty());
  CHECK(site.settled(job, "failed").paid == Money{});
}

TEMPLATE_TEST_CASE("A market pays a repeated batch once, and keeps the first final state", "",
                   LedgerStall, ChainStall) {
  Site<TestType> site;
  const FeedEntry job = site.fetched();
  const std::vector batch{site.status(job, JobState::running), site.usage(job, units(2)),
                          site.usage(job, units(1)), site.status(job, JobState::completed)};
  ok(site.send(0, batch));
  site.restart();
  ok(site.send(0, batch));
  ok(site.send(4, {site.status(job, JobState::failed),
                   site.status({.request = sha256_hex("unknown")}, JobState::running)}));
  CHECK(site.settled(job, "completed").paid == units(3));
  CHECK(site.greet().last_report == 6);
  CHECK(site.greet().usage == site.head);
  const auto records = ok(await<std::vector<std::string>>(
      site.loop, [&](const auto& reply) { site.market->records_after(1, reply); }));
  CHECK(records == std::vector{batch[2].usage});
}

TEMPLATE_TEST_CASE("A market takes all of a batch or none, and pays at most what the job holds", "",
                   LedgerStall, ChainStall) {
  Site<TestType> site;
  const FeedEntry job = site.fetched();
  const std::vector batch{site.usage(job, units(4)), site.usage(job, units(4)),
                          site.usage(job, units(4)), site.status(job, JobState::timeout)};
  CHECK(reason_of(site.send(1, {batch[1]})) == "out_of_sequence");
  CHECK(reason_of(site.send(0, {batch[0], batch[2]})) == "out_of_sequence");
  CHECK(site.greet().last_report == 0);
  CHECK(site.greet().usage == ChainHead{});
  ok(site.send(0, batch));
  CHECK(site.settled(job, "timeout").paid == units(10));

  site.head = {};
  CHECK(reason_of(site.send(4, {site.usage(job, units(1))})) == "out_of_sequence");
}

TEMPLATE_TEST_CASE("A market passes a cancel on, and still pays for what was used", "", LedgerStall,
                   ChainStall) {
  Site<TestType> site;
  const FeedEntry job = site.fetched();
  site.stall.cancel(job.job);
  const FeedEntry cancel = site.news();
  CHECK(cancel.kind == FeedKind::cancel);
  CHECK(cancel.request == job.request);
  CHECK(ok(site.follow("")).entries.at(0).cancelled);
  ok(site.send(0, {site.usage(job, units(1)), site.status(job, JobState::cancelled)}));
  CHECK(site.settled(job, "cancelled").paid == units(1));
}

TEMPLATE_TEST_CASE("A market gives statements back, and counts an unknown job's log as stored", "",
                   LedgerStall, ChainStall) {
  Site<TestType> site;
  const std::string statement = sign_statement({.ledger = site.id,
                                                .site = "hilltop",
                                                .seq = 1,
                                                .currency = "USD",
                                                .summary = {.period = "2026-03"}},
                                               site.key);
  for (int sends = 0; sends < 2; ++sends) ok(site.send(0, {{.number = 1, .statement = statement}}));
  CHECK(site.greet().statements == 1);
  CHECK(ok(await<std::vector<std::string>>(site.loop, [&](const auto& reply) {
          site.market->statements_after(0, reply);
        })) == std::vector{statement});
  const std::vector<LogChunk> chunks{
      {.request = sha256_hex("unknown"), .offset = 5, .data = {"abc"}}};
  CHECK(ok(await<std::vector<std::int64_t>>(site.loop, [&](const auto& reply) {
          site.market->send_logs(chunks, reply);
        })) == std::vector<std::int64_t>{8});
}

}  // namespace
}  // namespace spillway::test
