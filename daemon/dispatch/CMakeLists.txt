spillway_library(daemon_dispatch
  amender.cpp dispatcher.cpp submission.cpp
  PUBLIC spillway::daemon_market)
