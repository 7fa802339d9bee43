// The site's offering as the chain lists it: one cluster, and an offer for each partition. No I/O.
#pragma once

#include <optional>
#include <vector>

#include "chain/provider/steps.hpp"

namespace spillway::chain {

struct Listing {
  std::optional<Cluster> cluster;
  std::vector<Offer> offers;
};

// With no walltime that the chain would cut short.
Offering capped_at(Offering offering, Seconds runtime_max);

// The partition that one of our offers sells.
std::string partition_of(const Offer& offer);

std::vector<Step> steps_for(const Listing& listed, const Offering& offering,
                            const ProviderSettings& settings);

}  // namespace spillway::chain
