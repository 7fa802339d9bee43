spillway_library(daemon_files
  file_service.cpp input_staging.cpp log_shipper.cpp retention.cpp
  PUBLIC spillway::daemon_monitor)
