find_package(CURL 7.87 REQUIRED GLOBAL)
spillway_library(curl curl.cpp PUBLIC spillway::core CURL::libcurl PRIVATE spillway::files)
