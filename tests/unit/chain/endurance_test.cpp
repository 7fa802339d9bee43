// The chain's payments keep coming under the default max_gas. Each test prints its fees.
#include "adapters/files/environment.hpp"
#include "core/base/text.hpp"
#include "tests/unit/chain/site.hpp"

namespace spillway::test {
namespace {

using ledger::units;

void check_takings(Site<ChainStall>& site, std::string_view what, Money earned) {
  Backlog backlog = site.market->backlog();
  for (int looks = 0; looks < looks_max && backlog.takings.value().earned < earned.micros;
       ++looks) {
    std::this_thread::sleep_for(look_interval);
    backlog = site.market->backlog();
  }
  CHECK(backlog.problems.empty());
  CHECK(backlog.takings.value().earned == earned.micros);
  fmt::print("{}: fees of {}uve on earnings of {}uve; a payment now needs about {} gas\n", what,
             backlog.takings->fees, earned.micros, site.stall.payment_gas());
}

TEST_CASE("A job of seven days is paid as it goes, and in full") {
  constexpr int hours = 7 * 24;
  constexpr int records_an_hour = 12;
  Site<ChainStall> site;
  const FeedEntry job = site.fetched(units(3000).micros);
  Money total;
  for (int hour = 0; hour < hours; ++hour) {
    const std::int64_t after = site.reports;
    std::vector<Report> batch;
    for (; std::ssize(batch) < records_an_hour; total += units(1))
      batch.push_back(site.usage(job, units(1)));
    ok(site.send(after, batch));
    const auto owes_little = [&] {
      return site.stall.seen(job.job).paid.micros * 5 >= total.micros * 4;
    };
    for (int looks = 0; looks < looks_max && !owes_little(); ++looks)
      std::this_thread::sleep_for(look_interval);
    REQUIRE(owes_little());
  }
  const std::int64_t after = site.reports;
  ok(site.send(after, {site.status(job, JobState::completed)}));
  CHECK(site.settled(job, "completed").paid == units(std::int64_t{hours} * records_an_hour));
  check_takings(site, "a week", total);
}

// SPILLWAY_CHAIN_JOBS=2000 is the full size, which takes too long for every run.
TEST_CASE("Each of a site's many jobs is paid in full") {
  constexpr std::int64_t jobs_at_once = 50;
  const std::string wanted = environment_variable("SPILLWAY_CHAIN_JOBS");
  const std::int64_t count = wanted.empty() ? 60 : parse_integer(wanted).value();
  Site<ChainStall> site;
  std::vector jobs{site.fetched()};
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t posted = done + std::ssize(jobs);
    const std::int64_t more = std::min(jobs_at_once, count - posted);
    site.stall.post_many(posted + 1, more);
    while (done + std::ssize(jobs) < posted + more) {
      const FeedPage page = ok(site.follow(site.cursor, true));
      REQUIRE(site.market->backlog().problems.empty());
      site.cursor = page.cursor;
      jobs.insert(jobs.end(), page.entries.begin(), page.entries.end());
    }
    for (const FeedEntry& job : jobs) {
      const std::int64_t after = site.reports;
      ok(site.send(after, {site.usage(job, units(1)), site.status(job, JobState::completed)}));
    }
    for (const FeedEntry& job : jobs) REQUIRE(site.settled(job, "completed").paid == units(1));
    done += std::ssize(std::exchange(jobs, {}));
  }
  check_takings(site, fmt::format("{} jobs", count), units(count));
}

}  // namespace
}  // namespace spillway::test
