find_package(tomlplusplus REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)
spillway_library(config chain.cpp config.cpp containers.cpp edit.cpp hours.cpp limit_keys.cpp
  policy.cpp reader.cpp
  PUBLIC spillway::core PRIVATE spillway::chain_keys spillway::files tomlplusplus::tomlplusplus ${CCTZ_LIBRARY})
install(FILES spillwayd.example.toml TYPE DOC)
