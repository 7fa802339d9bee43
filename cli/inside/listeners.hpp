// Connects to a port of this node, if it is the user's own.
#pragma once

#include <sys/types.h>

#include <vector>

#include "adapters/files/files.hpp"

namespace spillway::cli {

struct Listener {
  std::string address;  // As `connect_to` takes it.
  uid_t owner = 0;
  bool operator==(const Listener&) const = default;
};

// From the text of /proc/net/tcp or tcp6.
std::vector<Listener> listeners_in(std::string_view table, std::int64_t port);

Result<Fd> connect_to_own(std::int64_t port);

}  // namespace spillway::cli
