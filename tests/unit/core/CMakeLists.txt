spillway_test(core
  base/json_test.cpp base/money_test.cpp base/text_test.cpp base/time_test.cpp
  crypto/crypto_test.cpp job/spec_test.cpp request/quote_test.cpp request/request_test.cpp
  billing/meter_test.cpp billing/verify_test.cpp
  LINK spillway::core rapidcheck)
