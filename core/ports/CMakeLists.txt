spillway_library(core_ports
  census.cpp market.cpp scheduler.cpp workspace.cpp
  PUBLIC spillway::core_transfer)
