spillway_library(daemon_admin
  month_close.cpp statement_draft.cpp operator_orders.cpp socket.cpp status.cpp tenant_removals.cpp
  PUBLIC spillway::daemon_files spillway::process Threads::Threads)

spillway_library(daemon_metrics metrics.cpp
  PUBLIC spillway::daemon_admin spillway::metrics)
