# Run as a script by every build. A linker sees only calls, so this holds each #include against the
# targets' links: a file may use its own target's folders, and those of the targets that it links.
cmake_minimum_required(VERSION 3.25)
include(${TARGETS_FILE})

foreach(target IN LISTS targets)
  foreach(file IN LISTS ${target}_files)
    file(STRINGS ${ROOT}/${file} includes REGEX "^#include \"[a-z_]+/")
    foreach(line IN LISTS includes)
      string(REGEX REPLACE "^#include \"(.*)/[^/]*$" "\\1" folder "${line}")
      if(NOT folder IN_LIST ${target}_may_use)
        message(SEND_ERROR "${file} includes from ${folder}/, which ${target} does not link. Move "
                           "the code, or see docs/contributor/architecture.md for the directions.")
      endif()
    endforeach()
  endforeach()
endforeach()
