// The table [containers].
#pragma once

#include "adapters/toml/reader.hpp"
#include "core/job/containers.hpp"

namespace spillway::settings {

Reader containers(std::optional<ContainerSettings>& into);

}  // namespace spillway::settings
