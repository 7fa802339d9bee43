#pragma once

#include <functional>
#include <optional>
#include <string>

#include "chain/nodes.hpp"
#include "chain/sender.hpp"
#include "core/billing/statement.hpp"
#include "core/pricing/prices.hpp"

namespace spillway::chain {

struct ProviderSettings {
  Network network;
  Key key;
  Fees fees;
  std::string site;
  std::string region;
  std::string currency;      // Of the site's prices.
  Money rate = unit_factor;  // Coins for each millionth of that.
  Seconds escrow_wait{600};
  std::string copy_folder;  // For the signed records, on another disk than the book.
  // The tenant that a customer's address is, if the site serves it. Called on any thread.
  std::function<std::optional<std::string>(const std::string& address)> tenant_of;

  [[nodiscard]] std::string market_id() const {
    return std::string{chain_id_prefix} + network.chain_id + ":" + key.address();
  }
};

// Rounded down, and within 0 and just over `limits::chain::coins`.
inline std::int64_t in_coins(Money amount, Money rate) {
  const __int128 coins = __int128{amount.micros} * rate.micros / unit_factor.micros;
  return static_cast<std::int64_t>(std::clamp<__int128>(coins, 0, limits::chain::coins + 1));
}

}  // namespace spillway::chain
