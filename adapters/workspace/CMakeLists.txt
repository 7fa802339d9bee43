set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrapper.sh)
file(READ wrapper.sh wrapper)
file(CONFIGURE OUTPUT wrapper.inc CONTENT "R\"wrapper(@wrapper@)wrapper\"\n" @ONLY)

spillway_library(workspace
  child.cpp claims.cpp folder.cpp launch.cpp logs.cpp prepare.cpp workspace.cpp
  PUBLIC spillway::core spillway::process)
target_include_directories(spillway_workspace PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
