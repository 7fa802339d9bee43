// The daemon's /metrics for Prometheus, and its /healthz.
#pragma once

#include "adapters/metrics/port.hpp"
#include "daemon/admin/command.hpp"

namespace spillway {

metrics::Port::Pages metrics_pages(
    const std::function<Result<AdminAnswer>(const AdminCommand&)>& ask);

}  // namespace spillway
