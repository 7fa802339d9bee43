// What a statement says beside its sums: the two parties, and the invoices.
#pragma once

#include "core/billing/statement.hpp"
#include "daemon/journal/journal.hpp"
#include "daemon/state/site.hpp"

namespace spillway {

// The command line adds the month up, and brings the billing details that the ledger has.
struct StatementOrder {
  Summary summary;
  std::string billing_details;
  std::vector<std::string> handovers;  // Of the tenant's key.
};
void describe(Json& json, StatementOrder& order);

// `blank` has its market's id and currency. The invoices get the next numbers of the journal.
Statement draft_statement(Statement blank, const StatementOrder& order, const Site& site,
                          Journal& journal, const std::string& market);

}  // namespace spillway
