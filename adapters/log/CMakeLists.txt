find_package(spdlog REQUIRED)
spillway_library(log log.cpp PUBLIC spillway::core PRIVATE spdlog::spdlog_header_only)
