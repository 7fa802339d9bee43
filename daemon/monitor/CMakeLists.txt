spillway_library(daemon_monitor
  accounting_poller.cpp disk_watch.cpp foreign_jobs.cpp idle_watch.cpp local_jobs.cpp
  node_prober.cpp queue_poller.cpp task_finisher.cpp workspace_watch.cpp
  PUBLIC spillway::daemon_dispatch)
