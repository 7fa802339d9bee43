// Keeps a task's runs, and copies Slurm's records into them.
#pragma once

#include "daemon/job/job.hpp"

namespace spillway {

// A run's progress is journaled this often, as the least that a crash can leave of it.
inline constexpr std::int64_t progress_step_seconds = 30;
// A node is drained a moment after it has had its job requeued.
inline constexpr std::int64_t node_checks_max = 4;

// Such a run of an old attempt is not worth keeping.
bool is_trivial(const Run& run);

// Whatever was concluded from the claims predates this.
void stir(Task& task);

// A token that the journal lacks is from before the backup that it was restored from.
Attempt* attempt_for(Job& job, const SlurmJob& row);

bool expect_run(Task& task, const std::string& token, SlurmJobId id, std::int64_t restart);

// Runs can come and go between two views. Only accounting can tell of them.
void expect_earlier_runs(Task& task, const SlurmJob& row);

void drop_placeholder(Task& task, const SlurmJob& row);

Run* find_run(Task& task, const SlurmJob& row);

void note_sizes(const Job& job, Task& task, Run& run, const SlurmJob& row);

void update_run(const Job& job, Task& task, Run& run, const SlurmJob& row, Timestamp now);

// A restarted controller may have brought the run back from the dead, unless it came after that.
bool began_under(const Attempt& attempt, const Run& run, const Controller& controller);

Run& record_run(const Job& job, Task& task, const SlurmJob& row, const Controller& controller);

// A run with no process can only be timed out or cancelled.
bool ended_unvouched(const Run& run, const Controller& controller);

}  // namespace spillway
