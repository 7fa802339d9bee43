// The table [chain], and the tenants' addresses on it.
#pragma once

#include "adapters/toml/reader.hpp"
#include "config/config.hpp"

namespace spillway::settings {

Reader chain_table(std::optional<Config::Chain>& into);
Reader chain_addresses(std::vector<std::string>& into);

// That the site has a market, and that its tables agree on how it sells there.
void check_markets(const Config& config, const Value& root);

}  // namespace spillway::settings
