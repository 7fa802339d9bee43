spillway_test(ledger
  auth_test.cpp conservation_test.cpp feed_test.cpp finance_test.cpp jobs_test.cpp logs_test.cpp
  listing_test.cpp members_test.cpp running.cpp server_test.cpp settlement_test.cpp transport_test.cpp world.cpp
  debts_test.cpp restore_test.cpp storage_test.cpp unconfirmed_test.cpp versions_test.cpp
  LINK spillway::ledger_server spillway::ledger_market spillway::http_client spillway::files
       spillway::log)
target_compile_definitions(ledger-tests
  PRIVATE OPENAPI_FILE="${PROJECT_SOURCE_DIR}/ledger/openapi.json")
