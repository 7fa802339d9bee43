// The chunks that a tenant has sent, each under its hash. Sending one again is skipped, which is
// also how a broken upload resumes.
//
// A hash is enough to copy a chunk into the home. So for a `delegate`, as file calls have it, only
// those exist that it has sent itself, each of which has an empty file HASH.DELEGATE beside it.
#pragma once

#include "adapters/workspace/quotas.hpp"

namespace spillway::workspace {

// Those that are there count as used just now.
Result<std::vector<std::string>> missing_uploads(const Folder& scratch,
                                                 const std::vector<Chunk>& chunks,
                                                 const std::string& delegate);

Result<void> store_uploads(const Folder& scratch, Quotas& quotas, const std::vector<Chunk>& chunks,
                           std::string_view data, const std::string& delegate);

// Writes a file list's page into `target`. Each chunk is held against its hash as it is copied.
Result<void> unpack(const Folder& scratch, const std::string& page, const Folder& target, Area area,
                    Quotas& quotas, const std::string& delegate = {});

Result<void> drop_uploads(const Folder& scratch, Seconds unused_for);

}  // namespace spillway::workspace
