// Carries out the operator's orders. Each is in the journal and the audit log before it is
// answered.
#pragma once

#include "daemon/admin/command.hpp"
#include "daemon/state/audit_log.hpp"
#include "daemon/state/job_table.hpp"
#include "daemon/state/live_config.hpp"

namespace spillway {

class OperatorOrders {
 public:
  OperatorOrders(const Clock& clock, Journal& journal, LiveConfig& live_config, JobTable& jobs,
                 AuditLog& audit)
      : clock_(clock), journal_(journal), live_config_(live_config), jobs_(jobs), audit_(audit) {}

  // Returns what to tell the operator.
  Result<std::string> obey(const AdminCommand& command);

  // This one leaves the saving to the next step.
  Result<std::string> cancel_job(const AdminCommand& command);

  // Marks those that an order has changed, and adds those that one has lifted.
  void mark_changes(std::vector<LimitUse>& limits) const;

 private:
  Result<std::string> amend(Controls& controls, const AdminCommand& command) const;
  Result<std::string> set_limit(Controls& controls, const std::string& key,
                                const std::string& value) const;

  const Clock& clock_;
  Journal& journal_;
  LiveConfig& live_config_;
  JobTable& jobs_;
  AuditLog& audit_;
};

}  // namespace spillway
