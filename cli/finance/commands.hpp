// The commands about money and signed usage.
#pragma once

#include "cli/framework/command.hpp"

namespace spillway::cli {

Command balance_command();
Command account_command();
Command payments_command();
Command billing_command();
Command statements_command();
Command invoices_command();

Command export_command();
Command report_command();
Command verify_command();
Command reconcile_command();

inline Group usage_group() {
  return {"usage",
          "Export, add up, verify and reconcile signed usage",
          {export_command(), report_command(), verify_command(), reconcile_command()}};
}

// These run in either program, each with its own source.
class RecordSource;
int list_statements(const Arguments& arguments, const RecordSource& source);
int list_invoices(const Arguments& arguments, const RecordSource& source);
int export_usage(const Arguments& arguments, const RecordSource& source);
int report_usage(const Arguments& arguments, const RecordSource& source);

}  // namespace spillway::cli
