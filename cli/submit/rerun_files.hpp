// The files of a job that is posted again.
#pragma once

#include "cli/submit/job_draft.hpp"

namespace spillway::cli {

class RerunFiles {
 public:
  RerunFiles(const ledger::Job& job, JobDraft& draft, ledger::Client& client, Trust& trust)
      : job_(job), draft_(draft), client_(client), trust_(trust) {}

  // Gives the draft the job's folder. One that never got its own still has its uploads at the site.
  void take_over();

  // Of what --send adds, leaves out what would undo the work of the earlier runs.
  void spare_results();

 private:
  Remote folder_of(const std::string& id, const Digest& request);
  bool has_staged_inputs();

  const ledger::Job& job_;
  JobDraft& draft_;
  ledger::Client& client_;
  Trust& trust_;
};

}  // namespace spillway::cli
