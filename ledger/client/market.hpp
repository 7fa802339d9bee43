// The ledger as a site's market.
#pragma once

#include <memory>

#include "adapters/loop/loop.hpp"
#include "core/ports/market.hpp"
#include "core/transfer/file_call.hpp"
#include "ledger/client/client.hpp"

namespace spillway::ledger {

// The feed, the logs and the other calls each have a connection of their own, so none waits for
// another. Destroying the market ends the calls under way within moments.
std::unique_ptr<Market> make_market(Loop& loop, const Endpoint& endpoint,
                                    const SecretKey& site_key);

std::unique_ptr<FileCallSource> make_file_call_source(Loop& loop, const Endpoint& endpoint,
                                                      const SecretKey& site_key);

}  // namespace spillway::ledger
