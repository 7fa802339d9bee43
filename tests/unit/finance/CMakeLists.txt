spillway_test(finance formats_test.cpp invoice_test.cpp reconcile_test.cpp statement_test.cpp
  LINK spillway::finance)
