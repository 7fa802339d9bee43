// Has each job's inputs copied into its folder as soon as the job arrives, since uploads do not
// keep. A job takes no place in Slurm meanwhile.
#pragma once

#include <map>
#include <set>

#include "daemon/context.hpp"

namespace spillway {

class Stager {
 public:
  explicit Stager(Context& context) : context_(context) {}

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
    std::size_t next = 0;
    bool busy = false;
    std::optional<Staged> result;
    bool taken = false;  // The step that is under way has the result.
  };

  void send_page(Copy& copy);
  Outage& outage_of(const std::string& tenant);

  Context& context_;
  std::set<std::string>
      wanting_;  // Tenants that may have jobs to stage which are not in `copies_`.
  std::map<Digest, Copy> copies_;
  std::map<std::string, Outage> outages_;
};

}  // namespace spillway
