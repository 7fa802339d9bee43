spillway_library(cli_chain
  connection.cpp jobs.cpp keys.cpp submit.cpp
  PUBLIC spillway::chain spillway::cli_framework PRIVATE spillway::loop)
