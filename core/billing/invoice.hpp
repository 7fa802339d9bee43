// The invoice and the credit notes that a tenant's statement carries.
#pragma once

#include <functional>

#include "core/billing/statement.hpp"

namespace spillway {

// What the site knows of a statement that a later one corrects: the invoice that it carried.
using InvoiceOf = std::function<std::optional<Invoice>(const std::string& period)>;

// One invoice, and a credit note for each closed month that the statement gives money back for.
// A credit note has the tax of the invoice that it corrects. They are not numbered yet.
std::vector<Invoice> invoices_for(const Statement& statement, const std::optional<Tax>& tax,
                                  const InvoiceOf& earlier);

// "hilltop-000042"
std::string invoice_number(std::string_view series, std::int64_t seq);

std::vector<StatementLine> lines_of(const Invoice& invoice, const Statement& statement);

// Whether its invoices' figures follow from its lines and their rates.
bool invoices_add_up(const Statement& statement);

}  // namespace spillway
