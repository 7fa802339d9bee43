// A job on the chain, as its customer sees it.
#pragma once

#include "chain/customer.hpp"
#include "cli/framework/command.hpp"

namespace spillway::cli {

void print_purchase(const chain::Purchase& purchase, const Arguments& arguments);

}  // namespace spillway::cli
