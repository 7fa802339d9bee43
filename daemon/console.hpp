// Carries out the operator's orders. Each is in the journal and the audit log before it is
// answered.
#pragma once

#include "daemon/admin/command.hpp"
#include "daemon/context.hpp"

namespace spillway {

class Console {
 public:
  explicit Console(Context& context) : context_(context) {}

  // Returns what to tell the operator.
  Result<std::string> obey(const AdminCommand& command);

  // Marks those that an order has changed, and adds those that one has lifted.
  void mark_changes(std::vector<LimitUse>& limits) const;

 private:
  Result<std::string> amend(Controls& controls, const AdminCommand& command) const;
  Result<std::string> set_limit(Controls& controls, const std::string& key,
                                const std::string& value) const;

  Context& context_;
};

}  // namespace spillway
