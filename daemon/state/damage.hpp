// Keeps one damaged job in the journal from stopping the others.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/state/audit_log.hpp"
#include "daemon/state/job_table.hpp"

namespace spillway {

// Inside a transaction. What the daemon still holds in memory is written anew, and an ended job
// loses only its damaged parts. Any other is taken out: then this returns its market, which must
// offer it again. It goes on as after a lost journal, so it neither starts nor is billed twice.
std::optional<std::string> set_aside_damaged(Journal& journal, const JobTable& jobs,
                                             AuditLog& audit, Timestamp now, const Digest& digest,
                                             const std::string& cause);

struct JournalFindings {
  std::vector<std::string> damage;
  std::vector<std::string> set_aside;  // What the daemon has already dealt with.
};

// Reads all of a journal, and changes nothing.
Result<JournalFindings> examine(Journal& journal);

}  // namespace spillway
