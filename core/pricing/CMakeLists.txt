spillway_library(core_pricing
  maintenance.cpp offering.cpp prices.cpp site_limits.cpp sizing.cpp
  PUBLIC spillway::core_job)
