spillway_library(config billing.cpp chain.cpp config.cpp containers.cpp edit.cpp hours.cpp limit_keys.cpp
  policy.cpp
  PUBLIC spillway::core PRIVATE spillway::chain_keys spillway::files spillway::toml absl::time)
install(FILES spillwayd.example.toml TYPE DOC)
