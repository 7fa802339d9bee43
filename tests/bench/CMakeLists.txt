pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(bench-load load.cpp)
target_link_libraries(bench-load PRIVATE spillway::ledger_client spillway::files spillway::loop
  spillway::http_client)
add_executable(bench-records records.cpp)
target_link_libraries(bench-records PRIVATE spillway::files PkgConfig::sodium)
if(SPILLWAY_WORKER)
  add_executable(bench-floor floor.cpp)
  target_link_libraries(bench-floor PRIVATE Slurm::slurm fmt::fmt)
endif()
