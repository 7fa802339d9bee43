spillway_test(config config_test.cpp edit_test.cpp LINK spillway::config spillway::files)
target_compile_definitions(config-tests
  PRIVATE EXAMPLE_CONFIG="${PROJECT_SOURCE_DIR}/config/spillwayd.example.toml")
