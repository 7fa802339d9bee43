spillway_library(daemon_inside
  job_calls.cpp stream.cpp
  PUBLIC spillway::daemon_files spillway::loop spillway::process spillway::tunnel)
