// The safeguards that the simulator switches off, one at a time, to show that its checks notice.
#pragma once

#include "core/base/names.hpp"

namespace spillway {

enum class Guard {
  fence,              // A task ends unstarted only once the daemon holds its claim.
  note_after_crash,   // After a controller's restart, the exit note decides against Slurm's record.
  commit_first,       // Nothing is acted on or forgotten before the journal has it.
  run_without_claim,  // A run that Slurm shows counts as a start, though its claim is gone.
  operators_cancel,   // What was cancelled in Slurm is not submitted again.
  record_user,        // A record of Slurm's is a job's own only under that job's user.
  ceiling,            // No record takes a job over its ceiling.
  vouching,           // After a controller's restart, a run is billed only as it is found alive.
  free_setup,         // A prolog or a wait for the workspace is not billed.
  free_hang,          // Nor is a hang of the workspace that held a run up.
  unseen_stretch,     // A claim's time frees only what the site did not see.
  late_cancel,        // What a job used long after its cancel is given back.
  current_journal,    // Nothing is signed until the market has shown that the journal is current.
  tenant_signature,   // A request must be signed with the key that the site has for its tenant.
  retired_key,        // A key that was handed over signs nothing new.
  local_first,        // No job starts while one of the site's own waits for its nodes.
  short_yield,        // A run that yields in its first ten minutes is free.
  cost_bound,         // A task starts only if its worst case fits under its job's --max-cost.
  withdrawal,         // A job is given back for another site only if it has never started.
  saved_change,       // A job takes a new shape only once Slurm has had time to save that.
};
constexpr auto names_of(Guard) {
  return words("fence", "note-after-crash", "commit-first", "run-without-claim", "operators-cancel",
               "record-user", "ceiling", "vouching", "free-setup", "free-hang", "unseen-stretch",
               "late-cancel", "current-journal", "tenant-signature", "retired-key", "local-first",
               "short-yield", "cost-bound", "withdrawal", "saved-change");
}

// Always true in the programs that we ship, which hold no switch. The simulator links a definition
// of its own in place of guard.cpp's.
bool is_on(Guard guard);

}  // namespace spillway
