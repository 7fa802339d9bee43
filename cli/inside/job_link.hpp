// A command's way to a running job, by signed calls to its site.
#pragma once

#include "cli/files/remote.hpp"
#include "cli/jobs/job_name.hpp"

namespace spillway::cli {

// Each method throws a `Failure`.
class JobLink {
 public:
  // It fails unless the job runs, at a site that takes such calls.
  JobLink(Arguments options, JobName name);
  JobLink(const JobLink&) = delete;

  // A signal is sent once, since it is not safe to repeat. Without tasks it is for the named one.
  JobAnswer call(JobCall call);

  [[nodiscard]] const JobName& name() const { return name_; }
  [[nodiscard]] const ledger::Job& job() const { return job_; }
  ledger::Client& client() { return client_; }

  // Its state, once the job or task has ended. It waits a moment for the site's word.
  std::optional<Status> end_within(Seconds patience);

 private:
  TrustedSite able_site();

  Arguments options_;
  JobName name_;
  ledger::Client client_ = connect(options_);
  Trust trust_{options_, client_};
  ledger::Job job_;
  std::optional<Remote> remote_;
};

// It says once why the job waits. One that ends unstarted is a failure.
ledger::Job await_start(ledger::Client& client, const std::string& id, bool is_quiet);

Parameter node_option();
std::int64_t node_in(const Arguments& arguments);

}  // namespace spillway::cli
