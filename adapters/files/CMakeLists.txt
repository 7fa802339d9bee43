spillway_library(files files.cpp PUBLIC spillway::core)
