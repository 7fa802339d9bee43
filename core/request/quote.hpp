// Fits a spec to an offering and prices it. The tenant, the ledger and the site each work this out
// for themselves.
#pragma once

#include <string>
#include <vector>

#include "core/pricing/offering.hpp"
#include "core/request/request.hpp"

namespace spillway {

struct Quote {
  JobSpec spec;  // With its partition, class, time and memory settled.
  Prices prices;
  bool preemptible = false;
  Allocation largest;                // The most that Slurm could give one task.
  Money task_ceiling;                // One full run of one task at that size.
  Money ceiling;                     // Of every task's runs, or the --max-cost if that is less.
  std::vector<std::string> notices;  // One line for each default that was filled in.
};

// A preemption would be its end, so any other offer is better.
inline bool risks_loss(const Quote& quote) { return quote.preemptible && !quote.spec.requeue; }

// Those that a name stands for. A partition's own name comes first, then an alias, then "*".
std::vector<const Partition*> partitions_named(std::string_view name, const Offering& offering);

// It holds the job against the offering's limits too. A refusal says what is on offer instead.
Result<Quote> quote(JobSpec spec, const Offering& offering);

// Whether the request is settled, fits, has the offered prices and a high enough ceiling.
Result<Quote> check_terms(const JobRequest& request, const Offering& offering);

}  // namespace spillway
