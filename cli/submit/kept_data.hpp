// Asks sites what the tenant keeps there.
#pragma once

#include "cli/submit/job_draft.hpp"

namespace spillway::cli {

// Fills that in, for the candidates that could run the job. A site that does not answer within
// moments is taken to have what it had the last time.
void ask_what_is_kept(std::vector<Candidate>& candidates, JobDraft& draft, ledger::Client& client,
                      std::span<const ledger::Offer> offers);

}  // namespace spillway::cli
