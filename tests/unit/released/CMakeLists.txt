spillway_test(released documents_test.cpp LINK spillway::files spillway::ledger_client)
target_compile_definitions(released-tests PRIVATE RELEASED="${PROJECT_SOURCE_DIR}/tests/released")
