spillway_test(core
  base/formats_test.cpp billing/meter_test.cpp billing/verify_test.cpp request/quote_test.cpp
  LINK spillway::core rapidcheck)
