// The promises of the port `Market`, held against each market.
#include "core/billing/statement.hpp"
#include "core/request/quote.hpp"
#include "tests/unit/chain/site.hpp"

namespace spillway::test {
namespace {

using ledger::reason_of;
using ledger::units;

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
