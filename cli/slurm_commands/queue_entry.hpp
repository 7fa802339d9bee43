// A market's job in Slurm's words.
#pragma once

#include <memory>

#include "ledger/api.hpp"

namespace spillway::cli::slurm_commands {

struct State {
  std::string_view word;
  std::string_view code;
  bool operator==(const State&) const = default;
};
inline constexpr State pending{"PENDING", "PD"};
inline constexpr State running{"RUNNING", "R"};
inline constexpr State completing{"COMPLETING", "CG"};

// By word or code, in any letter case. It throws for what is no state of Slurm's.
State state_named(std::string_view name);

struct ExitCode {
  std::int64_t code = 0;
  std::int64_t signal = 0;
};
std::string to_string(ExitCode exit);

// A job, a task of an array, or the tasks of an array that have not started.
struct QueueEntry {
  std::shared_ptr<const ledger::Job> job;
  std::vector<TaskIndex> tasks;
  bool is_range = false;
  Status status;
  Money cost;
  std::string user;
  bool is_own = false;
  Timestamp now;
  std::optional<std::size_t> unit;  // Of memory: 0 for KiB, 1 for MiB and so on.

  [[nodiscard]] std::string id() const;        // "12", "12_3" or "12_[4-9%2]"
  [[nodiscard]] std::string raw_id() const;    // "12", or a task's number
  [[nodiscard]] std::string task_ids() const;  // "3" or "4-9%2"; empty unless it is an array's.
  [[nodiscard]] State state() const;
  [[nodiscard]] State queue_state() const;  // The controller also knows COMPLETING.
  [[nodiscard]] std::string reason() const;
  [[nodiscard]] ExitCode exit_code() const;
  [[nodiscard]] ExitCode script_exit_code() const;  // With the signal by which Slurm ended it.
  [[nodiscard]] Seconds elapsed() const;
  [[nodiscard]] Seconds time_limit() const;
  [[nodiscard]] std::optional<Timestamp> start() const;  // As expected, until it is known.
  [[nodiscard]] std::optional<Timestamp> end() const;    // Likewise.
  [[nodiscard]] Allocation asked() const;
  [[nodiscard]] Allocation size() const { return status.allocation.value_or(asked()); }
  [[nodiscard]] std::string nodes() const;  // The site stands for them. Empty until it starts.
  [[nodiscard]] std::string dependencies() const;
  [[nodiscard]] std::string gres(Per per = Per::node) const;
  [[nodiscard]] std::string output() const;
  [[nodiscard]] std::string error() const;
  [[nodiscard]] std::string input() const;
  [[nodiscard]] std::string comment() const;  // The tenant's, or else the whole reason.
  [[nodiscard]] std::string group() const;
  [[nodiscard]] std::int64_t task_count() const;
  [[nodiscard]] std::string memory(std::int64_t mib) const;
  [[nodiscard]] std::string tres(const Allocation& allocation) const;  // "cpu=2,mem=1G,node=1"
};

}  // namespace spillway::cli::slurm_commands
