spillway_library(process channel.cpp launcher.cpp pool.cpp program.cpp users.cpp
  PUBLIC spillway::core spillway::files spillway::loop)
