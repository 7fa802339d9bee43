spillway_library(cli_keys
  key.cpp key_files.cpp known_sites.cpp login.cpp member.cpp setup.cpp site_trust.cpp trust.cpp
  whoami.cpp
  PUBLIC spillway::cli_framework PRIVATE spillway::loop)
