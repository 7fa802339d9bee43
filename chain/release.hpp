// Tells which release of VirtEngine a chain runs. A node's own version text is whatever its builder
// typed, but each upgrade that changed jobs or payments raised a module's version in the state.
#pragma once

#include <cstdint>

#include "core/base/error.hpp"

namespace spillway::chain {

// 0 for a module that the chain lacks.
struct ModuleVersions {
  std::uint64_t hpc = 0;
  std::uint64_t settlement = 0;
};

// Fails, and names the release, unless we speak it.
Result<void> check_release(const ModuleVersions& versions);

}  // namespace spillway::chain
