// Where the promises end. The checks know no other exception.
#pragma once

#include <array>
#include <string_view>

#include "core/base/names.hpp"

namespace spillway::sim {

// clang-format off
#define SPILLWAY_KNOWN_LIMITS(X) \
  X(altered_claim, "A script that erases or forges its claim gives up what the claim protects it from.") \
  X(end_unrecorded, "Of a run whose end Slurm did not keep, only what it showed is billed.") \
  X(cause_unrecorded, "A run is billed if Slurm kept no record that a node, a preemption or its wrapper ended it.") \
  X(end_unheard, "A silent controller dates an end late, which only a note and a daemon that saw the silence undo.") \
  X(never_vouched, "A run that is not found alive after a controller's crash is billed up to the crash.") \
  X(reused_id, "A crashed controller gives out an id again, and nodes know a run by its id alone.") \
  X(rolled_back, "A crashed controller undoes what it had not saved, cancels and throttles too.") \
  X(late_submit, "A submit that timed out can land later, and is cancelled only once it is seen.") \
  X(requeued_after_end, "A job that is requeued after its end runs until the daemon sees it.") \
  X(refused_launch, "A node's refusal of a launch, and an operator's cancel, can look the same.") \
  X(cancel_unrecorded, "An operator's cancel is missed if Slurm keeps no record of it that the daemon can trust.") \
  X(slow_refusal, "A run that gave up is billed if Slurm's record has it last over five seconds.") \
  X(passes_for_prolog, "A run that is requeued in its first seconds passes for a failed prolog.") \
  X(long_hidden_prolog, "Where no node answers, a prolog is free only for BatchStartTimeout.") \
  X(undated_start, "Where no claim dates a run's start, the stretch that the site did not see is free.") \
  X(unread_claim, "A script that ends by itself pays for an unseen start if its claim cannot be read, or a later one hides it.") \
  X(stall_unseen, "A wait for the workspace is free only if the daemon saw the workspace stall.") \
  X(note_lost, "A script that ends while the workspace hangs leaves no note, which a controller's crash then lacks.") \
  X(full_disk_unseen, "A run is free for a full workspace only if the daemon saw it full.") \
  X(ended_in_race, "A cancel or an expiry can reach Slurm just after the job has started.") \
  X(rerun_unfunded, "Slurm can start a requeued task before the daemon has held it for its cost bound.") \
  X(unknown_dependency, "A dependency whose success was not reported counts as failed.") \
  X(journal_lost, "A restored journal lacks what only it knew of the lost time.") \
  X(ledger_lost, "A restored ledger lacks what only it knew of the lost time.") \
  X(closed_by_ledger, "A job that the ledger has ended by itself may still run at the site, unpaid.") \
  X(clock_stepped, "A daemon that restarts after its clock has stepped cannot date a cancel.")
// clang-format on

#define SPILLWAY_VALUE(name, sentence) name,
enum class KnownLimit { SPILLWAY_KNOWN_LIMITS(SPILLWAY_VALUE) };
#undef SPILLWAY_VALUE

#define SPILLWAY_TEXT(name, sentence) #name ": " sentence,
constexpr auto names_of(KnownLimit) {
  return std::to_array<std::string_view>({SPILLWAY_KNOWN_LIMITS(SPILLWAY_TEXT)});
}
#undef SPILLWAY_TEXT
#undef SPILLWAY_KNOWN_LIMITS

}  // namespace spillway::sim
