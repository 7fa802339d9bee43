spillway_library(daemon_dispatch
  dispatcher.cpp submission.cpp
  PUBLIC spillway::daemon_market)
