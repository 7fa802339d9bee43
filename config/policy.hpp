// Reads the tables that say who may run what, and how much of it.
#pragma once

#include "adapters/toml/reader.hpp"
#include "config/config.hpp"

namespace spillway::settings {

Keys policy_tables(Config& config);

// What one table says of another.
void check_policy(const Config& config, const Value& root);

}  // namespace spillway::settings
