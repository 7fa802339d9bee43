// The market's jobs as the site's journal has them, for the operator.
#pragma once

#include "cli/framework/command.hpp"
#include "daemon/job/job.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway::cli {

struct MarketJob {
  JobRow row;
  JobProgress progress;
  Money earned;
  std::string currency;
};
void describe_fields(Json& json, MarketJob& job);
inline void describe(Json& json, MarketJob& job) { describe_fields(json, job); }

// It belongs in a transaction. Empty while the site has made no offer.
std::string currency_on(Journal& journal, const std::string& market);

// Oldest first. A damaged job is left out, with a word on standard error.
void for_each_job(Journal& journal, const JobSearch& search,
                  const std::function<void(MarketJob)>& take);

// The one that JOB names, and the task if it is written as "7_3".
std::pair<MarketJob, std::optional<TaskIndex>> named_job(Journal& journal,
                                                         const Arguments& arguments);

std::string slurm_id_of(const MarketJob& job);  // "-" for none.

}  // namespace spillway::cli
