spillway_test(ledger
  running.cpp world.cpp
  books/admin_test.cpp books/restore_test.cpp books/parties/members_test.cpp
  books/jobs/amendments_test.cpp books/jobs/jobs_test.cpp books/jobs/lifecycle_test.cpp books/jobs/listing_test.cpp
  books/jobs/logs_test.cpp books/jobs/moves_test.cpp books/jobs/storage_test.cpp books/mail_test.cpp
  books/sites/feed_test.cpp books/sites/versions_test.cpp books/usage/statements_test.cpp
  books/usage/sums_test.cpp
  books/money/conservation_test.cpp books/money/debts_test.cpp books/money/finance_test.cpp
  books/money/settlement_test.cpp
  server/auth_test.cpp server/server_test.cpp server/transport_test.cpp store/store_test.cpp
  LINK spillway::ledger_server spillway::ledger_copy spillway::ledger_market
       spillway::http_client spillway::files spillway::log spillway::mail)
target_compile_definitions(ledger-tests
  PRIVATE OPENAPI_FILE="${PROJECT_SOURCE_DIR}/ledger/openapi.json")

# The tests above record the books' statements, and this one runs them on PostgreSQL too.
set(recording LEDGER_RECORDING=${CMAKE_CURRENT_BINARY_DIR}/recording)
set_property(TEST ledger APPEND PROPERTY ENVIRONMENT ${recording})
set_property(TEST ledger PROPERTY FIXTURES_SETUP ledger_recording)
add_test(NAME ledger-sql COMMAND /usr/bin/python3 -B -m pytest -q -c ${PROJECT_SOURCE_DIR}/tests/e2e/pytest.ini
         ${CMAKE_CURRENT_SOURCE_DIR}/store/sql_test.py)
set_tests_properties(ledger-sql PROPERTIES FIXTURES_REQUIRED ledger_recording TIMEOUT 900
  ENVIRONMENT "${recording};BOOKS_LIBRARY=$<TARGET_FILE:spillway_ledger_books>;LEDGER_TESTS=$<TARGET_FILE:ledger-tests>")
