// Giving a job back to its market for another site. The job is held first, so that one which starts
// meanwhile simply stays, and it counts as withdrawn only once none of its tasks can ever start
// here.
#pragma once

#include "daemon/job/job.hpp"

namespace spillway {

// It has started, or Slurm has tried to start it, so it stays.
bool is_too_late_to_leave(const Job& job);

// Nothing of it is running or could start. It needs a current view.
bool can_be_withdrawn(const Job& job);

inline bool is_withdrawn(const Job& job) {
  return job.stop() && job.stop()->why.code == ReasonCode::withdrawn;
}

// Slurm may have lost the run that made a claim, and the market must still hear of it.
void tell_of_unseen_start(const Job& job, const Task& task, Status& outcome);

// The status of a withdrawn job whose tasks have all ended. Only the code `withdrawn` lets the
// market run it elsewhere.
Status vouch_for_withdrawal(const Job& job, Status whole);

}  // namespace spillway
