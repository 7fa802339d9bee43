spillway_library(core_request
  amendment.cpp grant.cpp quote.cpp request.cpp secrets.cpp
  PUBLIC spillway::core_pricing)
