# spillway_embed(NAME SCRIPTS...) lets that library include each script, as a string, from STEM.inc.
# BARE leaves out comment lines and indents, for scripts that travel with every job.
function(spillway_embed name)
  cmake_parse_arguments(PARSE_ARGV 1 arg BARE "" "")
  foreach(script IN LISTS arg_UNPARSED_ARGUMENTS)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
    cmake_path(GET script STEM stem)
    file(READ ${script} text)
    if(arg_BARE)
      string(REGEX REPLACE "\n *#[^\n]*" "" text "${text}")
      string(REGEX REPLACE "\n[ \n]+" "\n" text "${text}")
    endif()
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
