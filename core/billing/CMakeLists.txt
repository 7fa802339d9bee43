spillway_library(core_billing
  meter.cpp period.cpp signed_head.cpp statement.cpp usage.cpp verify.cpp
  PUBLIC spillway::core_request)
