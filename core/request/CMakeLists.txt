spillway_library(core_request
  grant.cpp quote.cpp request.cpp secrets.cpp
  PUBLIC spillway::core_pricing)
