spillway_library(daemon_admin
  month_close.cpp operator_orders.cpp socket.cpp status.cpp tenant_removals.cpp
  PUBLIC spillway::daemon_files spillway::process Threads::Threads)

pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
spillway_library(daemon_metrics metrics.cpp
  PUBLIC spillway::daemon_admin spillway::http_server PRIVATE PkgConfig::prometheus)
