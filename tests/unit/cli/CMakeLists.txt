spillway_test(cli parts_test.cpp program_test.cpp
  LINK spillway::cli spillway::http_client spillway::loop)
add_dependencies(cli-tests spillway spillway-ledger)
target_compile_definitions(cli-tests PRIVATE PROGRAMS="${PROJECT_BINARY_DIR}/bin")
