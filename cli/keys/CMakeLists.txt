spillway_library(cli_keys
  key.cpp known_sites.cpp login.cpp member.cpp site_trust.cpp trust.cpp
  PUBLIC spillway::cli_framework PRIVATE spillway::loop)
