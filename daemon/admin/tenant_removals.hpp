// Takes tenants off the site. One that is leaving can post nothing new, and is gone once its jobs
// have ended.
#pragma once

#include "daemon/admin/command.hpp"
#include "daemon/state/audit_log.hpp"
#include "daemon/state/job_table.hpp"

namespace spillway {

class TenantRemovals {
 public:
  TenantRemovals(const Clock& clock, Journal& journal, LiveConfig& live_config, JobTable& jobs,
                 AuditLog& audit)
      : clock_(clock), journal_(journal), live_config_(live_config), jobs_(jobs), audit_(audit) {}

  // Each is safe to repeat, and is in the journal before it is answered.
  Result<RemovalProgress> obey(const AdminCommand& command);

  void finish_due();  // Inside the step's transaction.

 private:
  Result<RemovalProgress> remove(const AdminCommand& command);
  Result<RemovalProgress> erase(const AdminCommand& command);
  Result<RemovalProgress> readmit(const AdminCommand& command);
  void record(const AdminCommand& command, const Controls& controls, std::string detail);

  const Clock& clock_;
  Journal& journal_;
  LiveConfig& live_config_;
  JobTable& jobs_;
  AuditLog& audit_;
  Ticks check_at_{};
};

}  // namespace spillway
