#pragma once

#include "adapters/workspace/quotas.hpp"

namespace spillway::workspace {

// Does what the parcel's `Errand` asks, and returns the parcel that answers it.
std::string run_errand(const Premises& premises, Quotas& quotas, std::string_view parcel);

}  // namespace spillway::workspace
