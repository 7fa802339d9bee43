// What Slurm's numbers mean.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/ports/scheduler.hpp"

namespace spillway::slurm {

// What a failed submit's errno and libslurm's output prove. Nothing for an outage, after which the
// job may exist.
std::optional<Answer> classify_refusal(int code, std::string_view detail);

// Sets `state`, `completing`, `exit_code` and `signal` from a record's state and exit code.
void set_state(SlurmJob& job, std::uint32_t state, std::uint32_t exit_code, bool was_given_nodes);

// Sets `job`, `id` and `tasks`. `pending_tasks` is the record's list of an array's unstarted tasks.
void set_identity(SlurmJob& job, std::uint32_t id, std::uint32_t array_id, std::uint32_t task,
                  std::string_view pending_tasks);

}  // namespace spillway::slurm
