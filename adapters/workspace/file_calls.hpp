#pragma once

#include "adapters/workspace/quotas.hpp"

namespace spillway::workspace {

// Does what the parcel's `FileCall` asks, and returns the parcel that answers it.
std::string run_file_call(const TenantFolders& tenant_folders, Quotas& quotas,
                          std::string_view parcel);

}  // namespace spillway::workspace
