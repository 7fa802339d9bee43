find_package(tomlplusplus REQUIRED)
spillway_library(config config.cpp
  PUBLIC spillway::core PRIVATE spillway::files tomlplusplus::tomlplusplus)
install(FILES spillwayd.example.toml TYPE DOC)
