// Prices, sizes, requests and reasons as people read them.
#pragma once

#include <string>

#include "core/job/reason_code.hpp"
#include "core/pricing/offering.hpp"

namespace spillway::cli {

// "0.02", "1.50" or "0.0025": no more decimal places than the price needs, and at least two.
std::string short_price(Money price);

// "a100 1.50, t4 0.40"
std::string gpu_prices(const Prices& prices);

// "preemptible with 30 s of grace (12% of 50 recent run(s) were preempted)"
std::string preemption_of(const Partition& partition);

// "4G" or "1500M", as sbatch takes it.
std::string size_of(std::int64_t mib);

// The sbatch options that ask for these resources.
std::string as_options(const Resources& resources, const std::optional<Array>& array);
std::string as_options(const Conditions& conditions);
// "B:10@60", or empty.
std::string as_option(const std::optional<Signal>& signal);

// "it is held [held]", so that a reader learns the code for a script to match.
std::string with_code(const std::string& reason, ReasonCode code);

}  // namespace spillway::cli
