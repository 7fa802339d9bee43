// The markets that the config names.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "adapters/loop/loop.hpp"
#include "core/ports/market.hpp"
#include "daemon/process/startup.hpp"
#include "ledger/client/client.hpp"

namespace spillway {

using Markets = std::map<std::string, std::unique_ptr<Market>>;

// `in_force` gives the settings in force, on any thread, once the engine has started.
Result<Markets> open_markets(Loop& loop, const Started& started,
                             const std::function<std::shared_ptr<const Site>()>& in_force);

ledger::Endpoint ledger_endpoint(const Config& config);

}  // namespace spillway
