// The site's usage records verify offline, and are whole.
#include <fmt/core.h>

#include "core/billing/verify.hpp"
#include "tests/sim/checks/review.hpp"

namespace spillway::sim {
namespace {

void take(Review& review, const UsageRecord& record) {
  const auto job = review.world.jobs.find(record.request);
  const TaskIndex task = record.task.value_or(0);
  if (job == review.world.jobs.end() || !job->second.tasks.contains(task))
    return review.findings.require(Promise::one_charge, false, "a record is for no tenant's task");
  review.world.note(record.credit ? "credits after a late cancel" : "usage records",
                    fmt::format("job {} task {} run {}: {} s, {}", record.job, task, record.run,
                                record.seconds, to_string(record.amount)));
  const auto require = [&](bool holds, std::string_view otherwise) {
    review.findings.require(Promise::one_charge, job->second.id, holds, otherwise);
  };
  Charges& charges = review.charges[record.request][task];
  charges.amount += record.amount;
  if (record.credit) {
    charges.credited += -record.amount;
    charges.credited_from = record.start;
    return;
  }
  Meter& meter = charges.runs[record.run];
  require(!meter.closed, "was charged for a run after that run's last record");
  require(record.prices == job->second.request.prices,
          "was charged at prices that it did not sign");
  require(record.start <= record.end && record.end <= start_of_next_month(record.start),
          "has a record that crosses a month's end, or ends before it starts");
  meter = advanced(meter, record);
}

}  // namespace

void read_chain(Review& review) {
  UsageVerifier verifier{{key_of(review.world.site).public_key()}};
  const auto chain = review.books.records_after(review.world.site, 0).value();
  for (const std::string& compact : chain) {
    const auto record = verifier.add(compact);
    if (!record) {
      return review.findings.require(Promise::verifiable_usage, false,
                                     "a record does not verify: " + record.error().cause);
    }
    take(review, *record);
  }
  review.findings.require(Promise::verifiable_usage, verifier.coverage() == Coverage::site,
                          "the chain has a gap");
}

}  // namespace spillway::sim
