find_package(CLI11 REQUIRED)
spillway_library(cli_framework
  command.cpp connection.cpp output.cpp paging.cpp programs.cpp retry.cpp wording.cpp
  PUBLIC spillway::files spillway::ledger_client PRIVATE CLI11::CLI11)
