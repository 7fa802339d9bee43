// Puts a job's state in its tenant's words.
#pragma once

#include <vector>

#include "core/billing/meter.hpp"
#include "daemon/job/job.hpp"

namespace spillway {

// The reports that bring the market up to date, which it notes as made. A final state is in the
// last.
std::vector<StatusReport> take_reports(Job& job, const Controller& controller, Timestamp now);

// For the timeline: how the run of this last reading ended, if its task went on after it.
std::optional<StatusReport> report_requeue(Job& job, const Reading& last);

Explanation in_line();  // For a job that only waits for its turn.

// Slurm's reason for a pending job, such as "Resources", with what it means where we know.
Explanation explain_pending(const std::string& reason);

}  // namespace spillway
