spillway_library(http_client client.cpp PUBLIC spillway::core PRIVATE spillway::curl)

if(SPILLWAY_CLIENT_ONLY)
  return()
endif()

find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
spillway_library(http_server server.cpp
  PUBLIC spillway::core PRIVATE Boost::headers Boost::url OpenSSL::SSL Threads::Threads)
