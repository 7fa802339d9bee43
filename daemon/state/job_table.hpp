// The jobs in memory: all active ones, and others for the step that handles them. A job can be
// changed only once it has been touched, so each change is saved by the next step.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "daemon/job/job.hpp"
#include "daemon/state/request_store.hpp"
#include "daemon/state/slurm_view.hpp"

namespace spillway {

// It belongs in a transaction.
Job read_job(Journal& journal, StoredJob stored);

class JobTable {
 public:
  JobTable(Journal& journal, SlurmView& slurm) : journal_(journal), slurm_(slurm) {}

  [[nodiscard]] const Job* find(const Digest& digest) const;
  [[nodiscard]] std::int64_t active_count() const { return std::ssize(active_); }
  [[nodiscard]] std::vector<const Job*> active() const;
  [[nodiscard]] std::vector<const Job*> in_memory() const;  // In no order.

  // Asks for the job to be looked at in the next step. The second gives null if it is not in
  // memory.
  Job& touch(const Job& job);
  Job* touch(const Digest& digest);
  std::vector<Job*> touched();
  [[nodiscard]] bool has_touched() const { return !touched_.empty(); }

  // Lets `work` take notes on a job, and touches it only if something must then be saved.
  template <class Work>
  void annotate(const Job& job, Work work) {
    work(jobs_.at(job.row().digest));
    if (job.is_unsaved()) touch(job);
  }

  // The changes of phase.
  void admit(Job& job);
  void send_back(Job& job);
  void finish(Job& job);
  // For a waiting job that may be in Slurm already, from before the journal was restored.
  void look_for(Job& job);

  // Forgets what the last view showed of the job, and asks for a new one soon.
  void await_view(Job& job);
  // Ends the job, unless it is ending already. Slurm hears of it after the next view.
  void stop(const Job& job, JobState state, Explanation why);

  // These four belong in a transaction. `load` touches, and gives null for a finished or unknown
  // job.
  Job* load(const Digest& digest);
  Job& add(Job job);
  void save(const Job& job);
  void save_touched();

  void committed();

 private:
  using Subset = std::map<std::string_view, Job*>;  // By the digest in the job's own row.

  Journal& journal_;
  SlurmView& slurm_;
  std::unordered_map<Digest, Job> jobs_;
  Subset active_;
  Subset touched_;
};

}  // namespace spillway
