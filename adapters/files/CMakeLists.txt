spillway_library(files files.cpp folder.cpp keys.cpp tree.cpp PUBLIC spillway::core)

if(NOT SPILLWAY_CLIENT_ONLY)
  spillway_library(mounts mounts.cpp PUBLIC spillway::files)
endif()
