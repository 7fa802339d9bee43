#pragma once

#include "cli/framework/output.hpp"
#include "core/billing/payment.hpp"

namespace spillway::cli {

Table payments_table();
void add_payment(Table& table, const Payment& payment);

}  // namespace spillway::cli
