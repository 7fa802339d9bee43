// The sockets and pipes at a stream's ends. Each descriptor is closed on exec.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "adapters/files/files.hpp"
#include "core/base/time.hpp"

namespace spillway {

// These two throw if the process is out of descriptors.
std::array<Fd, 2> socket_pair();
std::array<Fd, 2> pipe_ends();  // To read from, and to write to.
Fd duplicate(int fd);
void stop_blocking(int fd);

// `address` is numeric, or empty for all of this machine's. Port 0 takes a free one.
Result<Fd> listen_on(const std::string& address, std::int64_t port);
std::int64_t port_of(const Fd& socket);
Fd accept_from(const Fd& listener);  // Empty if nobody waits.
Result<Fd> connect_to(const std::string& address, std::int64_t port, Seconds patience);

}  // namespace spillway
