// The jobs in memory: all active ones, and others for the step that handles them. Memory may run
// ahead of the journal, so changes count as unsaved until `committed`.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "daemon/job/job.hpp"

namespace spillway {

// These belong in a transaction.
JobRequest read_request(Journal& journal, const Digest& digest);
Job read_job(Journal& journal, JobRow row);

class JobTable {
 public:
  explicit JobTable(Journal& journal) : journal_(journal) {}

  Job* find(const Digest& digest);
  [[nodiscard]] std::int64_t active_count() const { return std::ssize(active_); }
  std::vector<Job*> active() { return jobs_of(active_); }

  // Asks for the job to be looked at in this step.
  void touch(const Job& job) { touched_.insert(job.row.digest); }
  std::vector<Job*> touched() { return jobs_of(touched_); }
  [[nodiscard]] bool has_touched() const { return !touched_.empty(); }
  void set_phase(Job& job, Phase phase);

  // These four belong in a transaction. `load` gives nothing for a finished or unknown job.
  Job* load(const Digest& digest, std::int64_t next_view);
  Job& add(Job job);
  void save(Job& job);
  void save_touched();

  void committed();

 private:
  std::vector<Job*> jobs_of(const std::set<Digest>& digests);

  Journal& journal_;
  std::map<Digest, Job> jobs_;
  std::set<Digest> active_;
  std::set<Digest> touched_;
};

}  // namespace spillway
