// What the site publishes, from its settings and from what Slurm has.
#pragma once

#include <string>
#include <vector>

#include "daemon/admission/closures.hpp"

namespace spillway {

// The partitions that the operator lists and Slurm has. `problems` says why any other is left out.
Offering make_offering(const Config& config, const Cluster& cluster,
                       std::vector<std::string>& problems);

// Adds whom the site serves, and whether it takes work just now.
void add_access(Offering& offering, const LiveConfig& live_config, const Closures& closures);

}  // namespace spillway
