#include "core/billing/meter.hpp"

#include <algorithm>
#include <ranges>

namespace spillway {
namespace {

// The most seconds of the reading that cost no more than `budget`.
std::int64_t affordable_seconds(const Reading& reading, const Prices& prices, Money budget) {
  const auto candidates = std::views::iota(std::int64_t{1}, reading.seconds + 1);
  const auto too_dear = std::ranges::partition_point(candidates, [&](std::int64_t seconds) {
    return cost_of(held_for(reading.stretches, seconds), prices) <= budget;
  });
  return too_dear == candidates.end() ? reading.seconds : *too_dear - 1;
}

}  // namespace

Quantities held_for(const std::vector<Stretch>& stretches, std::int64_t seconds) {
  Quantities sum;
  for (const Stretch& stretch : std::views::reverse(stretches)) {
    if (seconds <= stretch.from_second) continue;
    sum = sum + held_for(stretch.allocation, seconds - stretch.from_second);
    seconds = stretch.from_second;
  }
  return sum;
}

Meter advanced(Meter meter, const UsageRecord& record) {
  return {.seconds = meter.seconds + record.seconds,
          .quantities = std::move(meter.quantities) + record.quantities,
          .total = record.run_total,
          .until = record.end,
          .closed = record.last};
}

std::vector<UsageRecord> records_for(const Reading& reading, Meter meter, const UsageRecord& blank,
                                     Money room) {
  if (meter.closed) return {};
  const std::int64_t affordable = affordable_seconds(reading, blank.prices, meter.total + room);
  const bool behind = affordable <= meter.seconds && !reading.exact;
  if (behind && !reading.last) return {};
  const std::int64_t seconds = behind ? meter.seconds : affordable;

  std::vector<UsageRecord> records;
  const auto add = [&](Timestamp end, std::int64_t seconds_by_then) {
    UsageRecord record = blank;
    if (record.task) record.task = reading.task;
    record.run = reading.run;
    record.slurm_job_id = reading.slurm_job_id;
    record.start = meter.until.value_or(reading.start);
    record.end = end;
    record.seconds = seconds_by_then - meter.seconds;
    const bool unchanged = behind || (record.seconds == 0 && seconds_by_then != seconds);
    const Quantities sum =
        unchanged ? meter.quantities : held_for(reading.stretches, seconds_by_then);
    record.earlier = meter.quantities;
    record.quantities = sum - meter.quantities;
    record.run_total = cost_of(sum, record.prices);
    record.amount = record.run_total - meter.total;
    meter = advanced(meter, record);
    records.push_back(std::move(record));
  };

  // Seconds that the ceiling cut off are the run's last. Time spent suspended comes before any that
  // is new here, since the daemon reads the meter when a suspension starts.
  const Timestamp from = meter.until.value_or(reading.start);
  const Timestamp until = std::max(from, reading.until - Seconds{reading.seconds - affordable});
  for (Timestamp cut = start_of_next_month(from); cut < until; cut = start_of_next_month(cut)) {
    add(cut, std::max(meter.seconds, seconds - (until - cut).count()));
  }
  add(until, seconds);

  UsageRecord& newest = records.back();
  newest.last = reading.last;
  newest.cpu_used_seconds = reading.cpu_used_seconds;
  newest.relief = affordable < reading.seconds ? Relief::ceiling : reading.relief;
  return records;
}

void describe(Json& json, Stretch& stretch) {
  json.sparse("from_second", stretch.from_second);
  describe(json, stretch.allocation);
}

void describe(Json& json, Reading& reading) {
  json.field("task", reading.task);
  json.field("run", reading.run);
  json.field("slurm_job_id", reading.slurm_job_id);
  json.field("start", reading.start);
  json.field("until", reading.until);
  json.field("seconds", reading.seconds);
  json.field("stretches", reading.stretches);
  json.sparse("last", reading.last);
  json.sparse("exact", reading.exact);
  json.sparse("relief", reading.relief);
  json.sparse("cpu_used_seconds", reading.cpu_used_seconds);
}

void describe(Json& json, Meter& meter) {
  json.field("seconds", meter.seconds);
  json.field("quantities", meter.quantities);
  json.field("total", meter.total);
  json.field("until", meter.until);
  json.sparse("closed", meter.closed);
}

}  // namespace spillway
