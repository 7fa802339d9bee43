// How the conversation with one market stands.
#pragma once

#include <cstdint>
#include <string>

namespace spillway {

struct MarketStatus {
  std::string name;
  bool connected = false;
  std::int64_t unsent = 0;
  std::int64_t usage_seq = 0;
};

}  // namespace spillway
