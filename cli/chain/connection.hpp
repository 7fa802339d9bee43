// spillway chain: what its commands share.
#pragma once

#include <string>
#include <vector>

#include "chain/customer.hpp"
#include "cli/framework/command.hpp"

namespace spillway::cli {

// Adds the options that name the chain, and those that a command needs to sign and pay.
std::vector<Parameter> with_chain(std::vector<Parameter> parameters);
std::vector<Parameter> with_fees(std::vector<Parameter> parameters);
Parameter chain_key_option();

chain::Key chain_key(const Arguments& arguments);
std::string denom_of(const Arguments& arguments);
// Refuses a release that we do not speak.
void visit_chain(const Arguments& arguments, const std::function<void(const chain::View&)>& work);
chain::Customer customer_of(const Arguments& arguments);

std::int64_t whole_number(const Arguments& arguments, const std::string& name,
                          std::int64_t otherwise, std::int64_t least, std::int64_t most);

// Reads "JOB-7", "job-7" or "7".
std::int64_t number_in(chain::Series series, const std::string& text);

}  // namespace spillway::cli
