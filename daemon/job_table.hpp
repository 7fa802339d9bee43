// The jobs in memory: all active ones, and others for the step that handles them. Memory may run
// ahead of the journal, so changes count as unsaved until `committed`.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "daemon/job/job.hpp"
#include "daemon/request_store.hpp"

namespace spillway {

// It belongs in a transaction.
Job read_job(Journal& journal, JobRow row);

class JobTable {
 public:
  explicit JobTable(Journal& journal) : journal_(journal) {}

  Job* find(const Digest& digest);
  [[nodiscard]] std::int64_t active_count() const { return std::ssize(active_); }
  std::vector<Job*> active() { return jobs_of(active_); }

  // Asks for the job to be looked at in this step.
  void touch(Job& job) { touched_.try_emplace(job.row.digest, &job); }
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
  using Subset = std::map<std::string_view, Job*>;  // By the digest in the job's own row.
  static std::vector<Job*> jobs_of(const Subset& subset);

  Journal& journal_;
  std::unordered_map<Digest, Job> jobs_;
  Subset active_;
  Subset touched_;
};

}  // namespace spillway
