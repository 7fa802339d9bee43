spillway_library(files files.cpp folder.cpp keys.cpp mounts.cpp tree.cpp PUBLIC spillway::core)
