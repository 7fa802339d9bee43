// The options by which `jobs`, `cancel` and `wait` pick jobs.
#pragma once

#include <limits>

#include "cli/jobs/job_name.hpp"

namespace spillway::cli {

// The given parameters, the filters, and those of the connection.
std::vector<Parameter> with_job_filters(std::vector<Parameter> parameters);

class JobFilter {
 public:
  JobFilter(const Arguments& arguments, Timestamp now);

  [[nodiscard]] bool is_given() const { return is_given_; }
  [[nodiscard]] bool matches(const ledger::Job& job) const;
  void leave_out_ended() { query_.only_open = true; }

  // A page can be empty, and still have a next.
  [[nodiscard]] Result<ledger::Page<ledger::Job>> page(ledger::Client& client,
                                                       const std::string& after) const;
  // The oldest of them comes first.
  [[nodiscard]] std::vector<ledger::Job> newest(
      ledger::Client& client, std::int64_t count = std::numeric_limits<std::int64_t>::max()) const;

 private:
  bool is_given_;
  ledger::JobQuery query_;  // What the ledger can leave out itself.
  std::vector<JobState> states_;
  std::optional<std::string> name_;
  std::optional<std::string> project_;
  std::optional<std::string> site_;
  std::optional<Timestamp> until_;
};

// The words of "ID". It throws unless there are either those or filters.
std::vector<JobName> names_unless_filtered(const Arguments& arguments, const JobFilter& filter);

}  // namespace spillway::cli
