// The portal's files, which are built into the program. All else that it shows comes from the API.
#pragma once

#include <optional>

#include "adapters/http/server.hpp"

namespace spillway::ledger {

std::optional<http::Response> portal_file(const http::Head& head);

}  // namespace spillway::ledger
