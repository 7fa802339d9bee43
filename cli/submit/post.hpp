// Signs a draft and posts it.
#pragma once

#include <functional>

#include "cli/submit/job_draft.hpp"

namespace spillway::cli {

// `last_moment` is called once nothing is left to do but the posting itself.
ledger::Job post(
    JobDraft& draft, ledger::Client& client, const std::function<void()>& last_moment = [] {});

// Prints the text, and names the job in the error if that fails.
void announce(const ledger::Job& job, std::string_view text);

// All that `submit` does once it has read the job. It returns the exit status.
int submit_draft(JobDraft& draft);

}  // namespace spillway::cli
