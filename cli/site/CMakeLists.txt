spillway_library(cli_site
  commands.cpp
  PUBLIC spillway::cli_framework PRIVATE spillway::cli_finance)

if(NOT SPILLWAY_CLIENT_ONLY)
  add_subdirectory(program)
endif()
