// Judges a request from a market's feed. The market is not trusted with any of it.
#pragma once

#include <span>

#include "daemon/context.hpp"

namespace spillway {

struct Terms {
  std::string market;
  std::string market_id;
  std::span<const Offering> offerings;  // Those that the request may name, the newest last.
  bool history_lost = false;            // The journal was restored, and may have known the request.
};

// The job to journal. One that the site will not take is already stopped, as `rejected`.
Job take_request(const FeedEntry& entry, const Terms& terms, const Site& site, Journal& journal);

// The partitions that the operator lists and Slurm has. `problems` says why any other is left out.
Offering make_offering(const Config& config, const Cluster& cluster,
                       std::vector<std::string>& problems);

}  // namespace spillway
