// The chain keeps one message for each job. While the job is open, a site keeps its receipt there.
// At the end it leaves the reason, as "[bad_escrow] the job's escrow pays another recipient".
#pragma once

#include <string>

#include "chain/stored.hpp"
#include "core/job/reason_code.hpp"

namespace spillway::chain {

inline constexpr std::string_view receipt_prefix = "terms: ";

std::string to_status_message(const Explanation& why);

// A receipt is no reason. A message without a code that we know reads as `other`.
Explanation explanation_of(const JobHead& head);

}  // namespace spillway::chain
