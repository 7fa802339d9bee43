// The chain as a `Market`.
#pragma once

#include <memory>
#include <string>

#include "adapters/loop/loop.hpp"
#include "chain/provider/settings.hpp"
#include "core/ports/market.hpp"

namespace spillway::chain {

// It acknowledges a report once that is in its book, at `book_path`, and tells the chain from a
// thread of its own.
Result<std::unique_ptr<Market>> make_market(Loop& loop, ProviderSettings settings,
                                            const std::string& book_path);

}  // namespace spillway::chain
