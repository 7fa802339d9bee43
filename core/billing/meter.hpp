// Turns what Slurm showed of a run into charges. A reading is cumulative and a meter holds what has
// been signed, so a reading that is repeated, after a crash or a restore, charges nothing again.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/billing/usage.hpp"

namespace spillway {

// What a run held from some second on. A run has several only if it was resized.
struct Stretch {
  std::int64_t from_second = 0;
  Allocation allocation;
  bool operator==(const Stretch&) const = default;
};
void describe(Json& json, Stretch& stretch);

Quantities held_for(const std::vector<Stretch>& stretches, std::int64_t seconds);

// All of one run so far.
struct Reading {
  TaskIndex task = 0;
  std::int64_t run = 0;
  SlurmJobId slurm_job_id{};
  Timestamp start;
  Timestamp until;
  std::int64_t seconds = 0;  // To be billed: 0 for a run that is free.
  std::vector<Stretch> stretches;
  bool last = false;
  // It comes from the run's end, so it may take back a charge. Any other can only be behind.
  bool exact = false;
  std::optional<Relief> relief;
  std::optional<std::int64_t> cpu_used_seconds;
};
void describe(Json& json, Reading& reading);

// The sum of one run's signed records.
struct Meter {
  std::int64_t seconds = 0;
  Quantities quantities;
  Money total;
  std::optional<Timestamp> until;
  bool closed = false;
};
void describe(Json& json, Meter& meter);

Meter advanced(Meter meter, const UsageRecord& record);

// The records that bring `meter` up to `reading`, cut at each month's end. They copy `blank`, which
// has the job's names and prices. `room` is what the job's ceiling has left.
std::vector<UsageRecord> records_for(const Reading& reading, Meter meter, const UsageRecord& blank,
                                     Money room);

}  // namespace spillway
