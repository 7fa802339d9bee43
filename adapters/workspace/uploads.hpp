// The chunks that a tenant has sent, each under its hash. Sending one again is skipped, which is
// also how a broken upload resumes.
#pragma once

#include "adapters/workspace/quotas.hpp"

namespace spillway::workspace {

// Those that are there count as used just now.
Result<std::vector<std::string>> missing_uploads(const Folder& scratch,
                                                 const std::vector<Chunk>& chunks);

Result<void> store_uploads(const Folder& scratch, Quotas& quotas, const std::vector<Chunk>& chunks,
                           std::string_view data);

// Writes a manifest's page into `target`. Each chunk is held against its hash as it is copied.
Result<void> unpack(const Folder& scratch, const std::string& page, const Folder& target, Area area,
                    Quotas& quotas);

Result<void> drop_uploads(const Folder& scratch, Seconds unused_for);

}  // namespace spillway::workspace
