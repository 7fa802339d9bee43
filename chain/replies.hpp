// A node's JSON-RPC replies. Each parser takes any bytes, and touches nothing else.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/error.hpp"
#include "core/base/time.hpp"

namespace spillway::chain {

struct NodeStatus {
  std::string chain_id;
  bool indexes = false;  // It can find a transaction by its hash.
  bool catching_up = false;
  std::int64_t height = 0;
  Timestamp time;
};

// The chain's word on a query or a transaction.
struct Answer {
  std::int64_t code = 0;  // 0 for success.
  std::string codespace;
  std::string log;  // Printable, and cut short.
  std::string value;
  std::int64_t height = 0;
  std::optional<std::size_t> culprit;  // The message that failed, where the log names one.

  [[nodiscard]] bool is_sdk(std::int64_t sdk_code) const {
    return codespace == "sdk" && code == sdk_code;
  }
};
std::string to_string(const Answer& answer);

namespace sdk {
inline constexpr std::int64_t out_of_gas = 11;
inline constexpr std::int64_t mempool_full = 20;
inline constexpr std::int64_t not_found = 22;
}  // namespace sdk

Result<NodeStatus> parse_status(std::string_view reply);
Result<Answer> parse_query(std::string_view reply);

// Of the value that answers a simulation.
Result<std::uint64_t> parse_gas_used(std::string_view value);

// A transaction that the node already has is a success, and a full mempool is `sdk::mempool_full`.
Result<Answer> parse_broadcast(std::string_view reply);

// Unset while the transaction is in no block.
Result<std::optional<Answer>> parse_tx(std::string_view reply);

}  // namespace spillway::chain
