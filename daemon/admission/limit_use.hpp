// One of the operator's limits, with what counts against it now.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace spillway {

struct LimitUse {
  std::string table;                  // In the config, such as "tenants.acme".
  std::string resource;               // Also "walltime", "queue_time", "array_size" and "weight".
  std::optional<std::int64_t> limit;  // Unset where `changed` is all there is to say.
  std::optional<std::int64_t> used;
  std::string changed;  // The value that the operator has ordered, in place of the file's.
};

}  // namespace spillway
