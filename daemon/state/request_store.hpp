// Reads requests from the journal, and bounds how much of it a tenant's can take. All of it belongs
// in a transaction.
#pragma once

#include "daemon/job/job.hpp"
#include "daemon/journal/journal.hpp"

namespace spillway {

// Of an ended job, only its outline may be left. That of a job that was rejected unread is blank.
JobRequest read_request(Journal& journal, const Digest& digest);

void reduce_to_outline(Journal& journal, const Digest& digest, JobRequest request);

// An ended job's signed text is kept for a market that may be restored, as long as there is room.
Result<void> make_room(Journal& journal, const std::string& tenant, std::int64_t bytes);
void release_if_unstarted(Journal& journal, const Job& job);

// It is a large array that ended before it began. Its tasks get neither rows nor reports.
bool ended_as_one(const Job& job);

}  // namespace spillway
