// A site without Slurm, which says to a market whatever a test wants.
#pragma once

#include "tests/unit/chain/stalls.hpp"

namespace spillway::test {

inline constexpr int looks_max = 600;
inline constexpr Millis look_interval{100};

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

  FeedEntry fetched(auto... terms) {
    const std::string job = stall.post(terms...);
    FeedEntry entry = news();
    REQUIRE(entry.job == job);
    entry.request = digest_of(entry.signed_request);
    return entry;
  }

  Report status(const FeedEntry& job, JobState state) {
    return {++reports, StatusReport{job.request, greet().now, {state}}};
  }
  Report usage(const FeedEntry& job, Money amount) {
    used_until += Seconds{300};
    const std::string text = sign_usage({.ledger = id,
                                         .site = "hilltop",
                                         .seq = head.seq + 1,
                                         .prev = head.hash,
                                         .tenant = job.tenant,
                                         .job = job.job,
                                         .request = job.request,
                                         .start = used_until - Seconds{300},
                                         .end = used_until,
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
  Timestamp used_until = SystemClock{}.now() - std::chrono::days{8};
};

}  // namespace spillway::test
