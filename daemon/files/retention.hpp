// Has the folders and journal rows of ended jobs removed after their retention, and each tenant's
// files measured.
#pragma once

#include "core/ports/workspace.hpp"
#include "daemon/state/request_store.hpp"
#include "daemon/state/site.hpp"
#include "daemon/state/slurm_view.hpp"

namespace spillway {

class Retention {
 public:
  Retention(const Clock& clock, Journal& journal, Workspace& workspace, const Site& site,
            const SlurmView& slurm)
      : clock_(clock), journal_(journal), workspace_(workspace), site_(site), slurm_(slurm) {}

  void notice_tenants();

  // Inside the step's transaction.
  void consider(const Job& job);

  void act();

 private:
  struct Round {
    Ticks due;
    bool busy = false;
  };

  void tidy(const std::string& tenant, Round& round);

  void prune();
  [[nodiscard]] Timestamp earlier_clock() const;

  const Clock& clock_;
  Journal& journal_;
  Workspace& workspace_;
  const Site& site_;
  const SlurmView& slurm_;
  Ticks prune_at_{};
  std::map<std::string, Round> rounds_;  // By tenant.
};

}  // namespace spillway
