// Finds the jobs that a command is asked about.
#pragma once

#include "cli/framework/connection.hpp"
#include "cli/framework/retry.hpp"
#include "cli/slurm_commands/flags.hpp"
#include "cli/slurm_commands/queue_entry.hpp"

namespace spillway::cli::slurm_commands {

// "12", "12_3" or "12_[1-3,7]". A step's suffix, as in "12.batch", is passed over.
struct Selection {
  std::string id;
  std::vector<TaskIndex> tasks;  // Empty for all.
};

// Each list may have several, between commas or spaces.
std::vector<Selection> selections_in(const Words& lists);

class Queue {
 public:
  explicit Queue(const Arguments& options = {});

  // Those that the ledger does not have for this key are left out.
  std::vector<QueueEntry> named(const std::vector<Selection>& selections);
  std::vector<QueueEntry> listed(ledger::JobQuery query);

  // By the options that the commands share: user, me, name, partition and clusters.
  [[nodiscard]] bool matches(const QueueEntry& entry, const Arguments& arguments) const;

  template <class Call>
  auto ask(const Call& call) {
    return retry_([&] { return call(client_); });
  }

  [[nodiscard]] const ledger::Party& self() const { return self_; }
  [[nodiscard]] Timestamp now() const { return now_; }

 private:
  void add_entries(ledger::Job job, const std::vector<TaskIndex>& wanted,
                   std::vector<QueueEntry>& entries);

  ledger::Client client_;
  Retry retry_;
  ledger::Party self_;
  std::string user_;
  Timestamp now_;
};

// One entry for each task.
std::vector<QueueEntry> unfolded(const std::vector<QueueEntry>& entries);

// A workflow manager takes a failed command for a failed job, so in a head they wait longer.
Retry usual_retry();

}  // namespace spillway::cli::slurm_commands
