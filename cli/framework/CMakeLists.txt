find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
spillway_library(cli_framework
  command.cpp connection.cpp output.cpp paging.cpp profiles.cpp programs.cpp retry.cpp settings.cpp
  wording.cpp
  PUBLIC spillway::files spillway::ledger_client PRIVATE spillway::toml Boost::headers CLI11::CLI11)
set_property(SOURCE programs.cpp APPEND PROPERTY COMPILE_DEFINITIONS BOOST_DLL_USE_STD_FS)
