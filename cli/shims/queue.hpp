// Finds the jobs that a shim is asked about.
#pragma once

#include "cli/connection.hpp"
#include "cli/shims/flags.hpp"
#include "cli/shims/record.hpp"

namespace spillway::cli::shims {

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
  std::vector<Record> named(const std::vector<Selection>& selections);
  std::vector<Record> listed(ledger::JobQuery query);

  // By the options that the commands share: user, me, name, partition and clusters.
  [[nodiscard]] bool matches(const Record& record, const Arguments& arguments) const;

  template <class Call>
  auto ask(const Call& call) {
    return patience_([&] { return call(client_); });
  }

  [[nodiscard]] const ledger::Party& self() const { return self_; }
  [[nodiscard]] Timestamp now() const { return now_; }

 private:
  void add_records(ledger::Job job, const std::vector<TaskIndex>& wanted,
                   std::vector<Record>& records);

  ledger::Client client_;
  Patience patience_;
  ledger::Party self_;
  std::string user_;
  Timestamp now_;
};

// One record for each task.
std::vector<Record> unfolded(const std::vector<Record>& records);

// A workflow manager takes a failed command for a failed job, so in a head they wait longer.
Patience shims_patience();

}  // namespace spillway::cli::shims
