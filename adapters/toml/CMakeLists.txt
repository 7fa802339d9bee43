find_package(tomlplusplus REQUIRED GLOBAL)
spillway_library(toml reader.cpp PUBLIC spillway::core tomlplusplus::tomlplusplus)
