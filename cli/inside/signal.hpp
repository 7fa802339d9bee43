// Signals for running jobs.
#pragma once

#include <cstdint>
#include <string_view>

namespace spillway::cli {

// "USR1", "sigusr1" or "10". It throws a `Failure`.
std::int64_t signal_named(std::string_view text);

}  // namespace spillway::cli
