spillway_library(process channel.cpp launcher.cpp pool.cpp users.cpp
  PUBLIC spillway::core spillway::files spillway::loop)
