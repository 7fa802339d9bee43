spillway_library(files files.cpp folder.cpp tree.cpp PUBLIC spillway::core)
