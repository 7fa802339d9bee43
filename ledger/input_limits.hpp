// The ledger's own limits, beside those in core/base/input_limits.hpp.
#pragma once

#include <chrono>

#include "core/base/input_limits.hpp"
#include "core/base/time.hpp"

namespace spillway::limits {

inline constexpr std::size_t small_body_bytes = 16 * kib;
inline constexpr std::size_t offering_body_bytes = 1 * mib;
inline constexpr std::size_t posting_body_bytes =
    signed_request_bytes + 4 * kib;  // With its moves.
inline constexpr std::size_t returned_body_bytes = 32 * mib;
inline constexpr std::size_t rotation_body_bytes = 16 * mib;
inline constexpr std::size_t reports_body_bytes = 64 * mib;
inline constexpr std::size_t logs_body_bytes = 32 * mib;
inline constexpr std::size_t reply_bytes = 32 * mib;

inline constexpr std::int64_t page_items = 500;
inline constexpr std::int64_t page_offers = 20;
inline constexpr std::size_t page_bytes = 4 * mib;  // A page of jobs or of the feed ends past this.
inline constexpr std::int64_t jobs_searched = 5000;  // In one call, while all others wait.

inline constexpr std::size_t admin_reason_bytes = 512;

// A long timeline loses its middle.
inline constexpr std::int64_t timeline_first_events = 16;
inline constexpr std::int64_t timeline_last_events = 48;

// From a job's end, for its logs and its entries in the feed.
inline constexpr Seconds log_retention = std::chrono::days{30};

// Of one tenant's requests and logs, by default. Each row of them counts as `row_bytes` more.
inline constexpr std::int64_t tenant_bytes = std::int64_t{4} << 30;
inline constexpr std::int64_t row_bytes = 2 * kib;
// The rows that a tenant can leave in the books in a day without paying for anything.
inline constexpr std::int64_t free_rows_per_day = 100'000;
inline constexpr std::int64_t set_aside_reports = 10'000;  // Of one site. The oldest make way.

// A site's daemon calls at least once a second, since a long poll counts.
inline constexpr Seconds daemon_silence{10};
inline constexpr Seconds login_code{120};
inline constexpr std::size_t sessions_per_party = 16;  // With its unused codes.
inline constexpr std::int64_t page_statements = 16;
inline constexpr std::int64_t chart_days = 400;
inline constexpr std::size_t chart_series = 6;

inline constexpr Seconds long_poll{60};
inline constexpr std::int64_t calls_per_second = 1000;  // Of one party, by default.
inline constexpr Seconds call_burst{200};  // It may use so many seconds' worth at once.

inline constexpr std::int64_t member_keys = 10'000;    // Of one tenant, revoked ones too.
inline constexpr std::int64_t open_children = 10'000;  // Of one head. One commit cancels them all.

inline constexpr std::int64_t mail_addresses = 200;     // Of one tenant, with its members'.
inline constexpr std::int64_t mail_codes_per_day = 20;  // Of one tenant. They go to strangers.
inline constexpr Seconds mail_code_life = std::chrono::days{7};
inline constexpr Seconds mail_refusal_max = std::chrono::days{7};  // By a server that answers.

inline constexpr std::int64_t file_calls_per_tenant = 16;  // At one site, at one time.
inline constexpr Seconds file_call_fetch{10};  // A site that takes longer counts as offline.

inline constexpr std::int64_t streams_per_tenant = 64;  // At all sites together.
inline constexpr std::size_t streams = 1024;

// How far a signed call's uptime may lie behind or ahead of the ledger's.
inline constexpr Seconds call_age{60};
inline constexpr Seconds call_lead{5};
inline constexpr std::size_t nonce_bytes = 64;
inline constexpr std::size_t nonces_per_party = 65'536;

}  // namespace spillway::limits
