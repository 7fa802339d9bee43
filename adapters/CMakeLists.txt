# spillway_embed(NAME SCRIPTS...) lets that library include each script, as a string, from STEM.inc.
function(spillway_embed name)
  foreach(script IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
    cmake_path(GET script STEM stem)
    file(READ ${script} text)
    file(CONFIGURE OUTPUT ${stem}.inc CONTENT "R\"script(@text@)script\"\n" @ONLY)
  endforeach()
  target_include_directories(spillway_${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

add_subdirectory(containers)

add_subdirectory(files)

add_subdirectory(http)

add_subdirectory(log)

add_subdirectory(loop)

add_subdirectory(sbatch)

add_subdirectory(sqlite)

add_subdirectory(process)

add_subdirectory(slurm)

add_subdirectory(workspace)

add_subdirectory(kubernetes)
