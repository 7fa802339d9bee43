spillway_library(core_ports
  market.cpp scheduler.cpp workspace.cpp
  PUBLIC spillway::core_transfer)
