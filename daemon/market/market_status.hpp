// How the conversation with one market stands.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/ports/market.hpp"

namespace spillway {

struct MarketStatus {
  std::string name;
  bool connected = false;
  std::int64_t unsent = 0;
  std::int64_t usage_seq = 0;
  std::optional<Takings> takings;
};

}  // namespace spillway
