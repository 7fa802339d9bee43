spillway_library(core_billing
  invoice.cpp iso_codes.cpp legal_entity.cpp meter.cpp payment.cpp period.cpp signed_head.cpp
  statement.cpp tax.cpp usage.cpp verify.cpp
  PUBLIC spillway::core_request)
