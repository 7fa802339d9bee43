// Whether a run that Slurm shows alive really is, and whether it is past its prolog. Its node is
// asked first, and then its claim.
#pragma once

#include "daemon/job/job.hpp"

namespace spillway {

bool needs_probe(const Run& run, const Controller& controller);

// A node's answer to a question that was asked in this second of the run. That it has no batch step
// yet counts only if the view `confirming_view` still shows the run alive.
struct NodeAnswer {
  Presence presence = Presence::unknown;
  std::int64_t second = 0;
  std::int64_t confirming_view = 0;
  std::int64_t view_age = 0;  // Seconds from the latest view to the answer.
};
void learn_from_node(Run& run, const NodeAnswer& answer, const Controller& asked_under,
                     Seconds patience);

// What a view adds to what was asked about the nodes of a job's runs.
void learn_from_view_of_nodes(Job& job, const QueueView& view, std::int64_t number);

// Only the task's claim can say more of one of its live runs.
bool has_doubtful_live_run(const Task& task);
void learn_from_live_claim(const Job& job, Task& task, const Finding& finding,
                           const Controller& asked_under, Seconds patience);

// A run counts as gone only when it has been missing for `patience`, since its end may be on its
// way to the controller.
void learn_presence(Run& run, bool alive, const Controller& controller, Seconds patience);

}  // namespace spillway
