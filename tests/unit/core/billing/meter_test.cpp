#include "core/billing/meter.hpp"

#include <rapidcheck.h>

#include <algorithm>

#include "tests/unit/catch.hpp"

namespace spillway::test {
namespace {

const Timestamp february = parse_rfc3339("2027-02-01T00:00:00Z").value();

// A meter with its records.
struct Bill {
  void read(const Reading& reading, Money ceiling = money_max) {
    for (const UsageRecord& record : records_for(reading, meter, blank, ceiling - meter.total)) {
      meter = advanced(meter, record);
      sum += record.amount;
      records.push_back(record);
    }
  }

  UsageRecord blank{.prices = {.cpu_hour = {3'600'000}}};  // A thousandth for each CPU second.
  Meter meter;
  Money sum;
  std::vector<UsageRecord> records;
};

Reading after(Timestamp start, std::int64_t seconds, bool last = false) {
  return {.start = start,
          .until = start + Seconds{seconds},
          .seconds = seconds,
          .stretches = {{0, {.cpus = 1}}},
          .last = last,
          .exact = last};
}

std::int64_t any_below(std::int64_t bound) {
  return *rc::gen::resize(100, rc::gen::inRange<std::int64_t>(0, bound));
}

}  // namespace

TEST_CASE("A cost is the exact sum, rounded once, half up") {
  const Prices prices{{20'000}, {2'000}, {{"a100", {1'500'000}}}};
  const Allocation node{.cpus = 8, .memory_mib = 16'384, .gpus = {{"a100", 2}, {"unpriced", 1}}};
  CHECK(cost_of(held_for(node, 3600), prices) == Money{160'000 + 32'000 + 3'000'000});
  CHECK(cost_of({.cpu_seconds = 1799}, {.cpu_hour = {1}}) == Money{0});
  CHECK(cost_of({.cpu_seconds = 1800}, {.cpu_hour = {1}}) == Money{1});
  CHECK(cost_of(held_for(Allocation{.cpus = INT64_MAX}, INT64_MAX), {price_max}) == money_max);
}

TEST_CASE("However a run is cut, repeated or reordered, its records add up to the same") {
  REQUIRE(rc::check([] {
    Bill bill;
    bill.blank.prices = {
        {any_below(9'999'999)}, {any_below(99'999)}, {{"t4", {any_below(999'999)}}}};
    const std::int64_t seconds = any_below(6'000'000);
    const std::vector<Stretch> stretches{
        {0,
         {.cpus = any_below(500), .memory_mib = any_below(99'999), .gpus = {{"t4", any_below(9)}}}},
        {any_below(seconds + 1) + 1, {.cpus = any_below(500)}}};
    const Timestamp start = february - Seconds{any_below(3'000'000)};
    const Money ceiling = *rc::gen::arbitrary<bool>() ? money_max : Money{any_below(9'999'999'999)};
    const auto reading = [&](std::int64_t at, bool last) {
      Reading made = after(start, at, last);
      made.stretches = stretches;
      return made;
    };

    Bill uncut = bill;
    uncut.read(reading(seconds, true), ceiling);
    const auto cuts = any_below(12);
    for (std::int64_t cut = 0; cut < cuts; ++cut)
      bill.read(reading(any_below(seconds + 1), false), ceiling);
    bill.read(reading(seconds, true), ceiling);
    bill.read(reading(seconds, true), ceiling);

    RC_ASSERT(bill.sum.micros == uncut.sum.micros);
    RC_ASSERT(bill.sum.micros <= ceiling.micros);
    RC_ASSERT(bill.sum.micros == cost_of(bill.meter.quantities, bill.blank.prices).micros);
    if (ceiling == money_max) RC_ASSERT(bill.meter.seconds == seconds);
    RC_ASSERT(std::ranges::count(bill.records, true, &UsageRecord::last) == 1);
    for (const UsageRecord& record : bill.records) {
      RC_ASSERT(record.amount.micros >= 0);
      RC_ASSERT(to_unix(record.end) <= to_unix(start_of_next_month(record.start)));
      RC_ASSERT(record.seconds == (record.end - record.start).count());
    }
  }));
}

SCENARIO("A run is billed by the rules for month ends, failures and ceilings") {
  Bill bill;
  const Timestamp start = february - Seconds{100};
  bill.read(after(start, 40));

  WHEN("it goes on into the next month") {
    bill.read(after(start, 130, true));
    THEN("each month gets its own seconds") {
      REQUIRE(bill.records.size() == 3);
      CHECK(bill.records[1].end == february);
      CHECK(bill.records[1].amount == Money{60'000});
      CHECK(bill.records[2].amount == Money{30'000});
    }
  }
  WHEN("it is suspended until the next month") {
    Reading end = after(start, 50, true);
    end.until = february + Seconds{500};
    bill.read(end);
    THEN("what it ran after that falls in that month") {
      CHECK(bill.records[1].amount == Money{0});
      CHECK(bill.records[2].amount == Money{10'000});
    }
  }
  WHEN("its node fails") {
    Reading end = after(start, 60, true);
    end.seconds = 0;
    end.relief = Relief::node_failure;
    bill.read(end);
    THEN("what was charged comes back") {
      CHECK(bill.records.back().amount == Money{-40'000});
      CHECK(bill.records.back().quantities.cpu_seconds == -40);
      CHECK(bill.records.back().run_total == Money{0});
    }
  }
  WHEN("a restored journal knows less of it, and Slurm nothing") {
    Reading end = after(start, 10, true);
    end.exact = false;
    bill.read(end);
    THEN("it closes with no charge and no refund") {
      CHECK(bill.sum == Money{40'000});
      CHECK(bill.meter.closed);
    }
  }
  WHEN("it passes the ceiling") {
    bill.read(after(start, 90, true), Money{55'500});
    THEN("only whole seconds under it are billed, and the record says why") {
      CHECK(bill.sum == Money{55'000});
      CHECK(bill.records.back().relief == Relief::ceiling);
    }
  }
}

}  // namespace spillway::test
