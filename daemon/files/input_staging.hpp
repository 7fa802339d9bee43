// Has each job's inputs copied into its folder as soon as the job arrives, since uploads do not
// keep. A job takes no place in Slurm meanwhile.
#pragma once

#include <map>
#include <set>

#include "core/ports/workspace.hpp"
#include "daemon/state/job_table.hpp"
#include "daemon/state/site.hpp"

namespace spillway {

class InputStaging {
 public:
  InputStaging(const Clock& clock, Journal& journal, Workspace& workspace, const Site& site,
               JobTable& jobs)
      : clock_(clock), journal_(journal), workspace_(workspace), site_(site), jobs_(jobs) {}

  void notice_tenants();

  // Inside the step's transaction: `take_results`, then `consider` each touched job, and `refill`
  // once they are saved.
  void take_results();
  void consider(const Job& job);
  void refill();

  void committed();
  void act();

  [[nodiscard]] std::vector<std::string> problems() const;

 private:
  struct Copy {
    JobFolder folder;
    std::vector<std::string> pages;
    std::string shares;
    std::size_t next = 0;
    bool busy = false;
    std::optional<Staged> result;
    bool taken = false;  // The step that is under way has the result.
  };

  void send_page(Copy& copy);
  Outage& outage_of(const std::string& tenant);

  const Clock& clock_;
  Journal& journal_;
  Workspace& workspace_;
  const Site& site_;
  JobTable& jobs_;
  std::set<std::string>
      wanting_;  // Tenants that may have jobs to stage which are not in `copies_`.
  std::map<Digest, Copy> copies_;
  std::map<std::string, Outage> outages_;
};

}  // namespace spillway
