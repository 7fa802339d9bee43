find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

# spillway_test(NAME SOURCES... LINK targets...) builds a Catch2 program, tests/NAME-tests.
function(spillway_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK")
  add_executable(${name}-tests ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name}-tests PRIVATE ${arg_LINK} Catch2::Catch2WithMain)
  # Tests are compiled far more often than they are slow.
  target_compile_options(${name}-tests PRIVATE -O0)
  set_target_properties(${name}-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}-tests)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 TIMEOUT 900)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS unit/*/CMakeLists.txt unit/adapters/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

add_subdirectory(fuzz)
add_subdirectory(sim)
add_subdirectory(bench)
