// The keys that limit the site, a partition, a group or a tenant.
#pragma once

#include "adapters/toml/reader.hpp"
#include "config/config.hpp"

namespace spillway::settings {

Keys limit_keys(SiteLimits& into);
Keys budget_keys(Config::Customer& into);
Key weight_key(Config::Tenant& into);

}  // namespace spillway::settings
