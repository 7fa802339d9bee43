// Bounds on what a node may send us, and on what we ask of it.
#pragma once

#include "core/base/input_limits.hpp"
#include "core/base/time.hpp"

namespace spillway::limits::chain {

inline constexpr std::size_t nodes = 8;
inline constexpr std::size_t addresses = 64;  // Of one tenant.

// Anyone can post a job of 1 MiB, which grows sixfold in JSON and by a third in base64.
inline constexpr std::size_t reply_bytes = 32 * mib;
// Of a larger job only the head is read.
inline constexpr std::size_t job_bytes = 128 * kib;
inline constexpr std::size_t id_bytes = 128;
inline constexpr std::size_t log_bytes = 512;                  // What we repeat of a node's words.
inline constexpr std::int64_t number = std::int64_t{1} << 53;  // A height, a sequence or a count.
inline constexpr std::int64_t coins = 1'000'000'000'000'000'000;
inline constexpr std::size_t payments_read = 200'000;  // A year's, at one in five minutes, twice.

inline constexpr Seconds node_silence{10};
inline constexpr Seconds node_rest{15};        // After a failure, while another node serves.
inline constexpr std::int64_t lag_blocks = 2;  // A node further behind the best one is left.
inline constexpr Seconds block_age{300};       // A node whose last block is older is behind.
inline constexpr Millis poll_interval{1000};

inline constexpr std::int64_t tx_blocks = 20;  // After so many, a transaction can no longer land.
inline constexpr std::int64_t gas = 1'000'000'000;
inline constexpr std::int64_t gas_margin_percent = 140;
// A report reads and writes all of its job, at the SDK's 3 and 30 a byte, and has the margin on
// top.
inline constexpr std::int64_t gas_per_job_byte = 60;
inline constexpr std::int64_t fee_surge = 10;  // A node's minimum price rises tenfold under load.

inline constexpr Seconds runtime_min{60};
inline constexpr Seconds escrow_min{3600};
inline constexpr Seconds escrow_max = std::chrono::days{365};
// A job is stopped this long before its escrow expires, so that its last use can still be settled.
inline constexpr Seconds escrow_margin{600};

}  // namespace spillway::limits::chain
