#pragma once

#include <cstdlib>
#include <string>

namespace spillway {

// Empty if it is not set.
inline std::string environment_variable(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): none is set while there are several threads.
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace spillway
