spillway_library(files files.cpp folder.cpp mounts.cpp tree.cpp PUBLIC spillway::core)
