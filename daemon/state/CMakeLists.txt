spillway_library(daemon_state
  audit_log.cpp capacity_log.cpp damage.cpp job_table.cpp live_config.cpp outage.cpp
  request_store.cpp
  PUBLIC spillway::config spillway::daemon_job)
