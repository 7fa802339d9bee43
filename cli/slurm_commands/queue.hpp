// Finds the jobs that a command is asked about.
#pragma once

#include "cli/framework/connection.hpp"
#include "cli/framework/retry.hpp"
#include "cli/slurm_commands/flags.hpp"
#include "cli/slurm_commands/queue_entry.hpp"

namespace spillway::cli::slurm_commands {

// "12", "12_3" or "12_[1-3,7]". It may end in a step, as "12.batch" does.
struct Selection {
  std::string id;
  std::vector<TaskIndex> tasks;  // Empty for all.
  std::string step;
};

// Each list may have several, between commas or spaces.
std::vector<Selection> selections_in(const Words& lists);

class Queue {
 public:
  explicit Queue(const Arguments& options = {});

  // Those that the ledger does not have for this key are left out.
  std::vector<QueueEntry> named(const std::vector<Selection>& selections);
  std::vector<QueueEntry> listed(ledger::JobQuery query);

  const std::vector<ledger::Offer>& offers();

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
  std::optional<std::vector<ledger::Offer>> offers_;
  Timestamp now_;
};

// Has the entries show memory as --units and --noconvert say.
void choose_unit(std::vector<QueueEntry>& entries, const Arguments& arguments);

// One entry for each task.
std::vector<QueueEntry> unfolded(const std::vector<QueueEntry>& entries);

// A workflow manager takes a failed command for a failed job, so in a head they wait longer.
Retry usual_retry();

}  // namespace spillway::cli::slurm_commands
