#pragma once

#include <functional>

#include "core/base/error.hpp"

namespace spillway {

// How a port answers a command. A port never blocks its caller: it calls the reply exactly once,
// later and on the caller's thread, and every command has a deadline. Once the port is being
// destroyed, it need not answer.
template <class T>
using Reply = std::function<void(Result<T>)>;

}  // namespace spillway
