foreach(script wrapper.sh start.bash)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  cmake_path(GET script STEM name)
  file(READ ${script} text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"script(@text@)script\"\n" @ONLY)
endforeach()

spillway_library(workspace
  child.cpp claims.cpp errands.cpp launch.cpp logs.cpp premises.cpp prepare.cpp quotas.cpp
  staging.cpp uploads.cpp workspace.cpp
  PUBLIC spillway::core spillway::process)
target_include_directories(spillway_workspace PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
