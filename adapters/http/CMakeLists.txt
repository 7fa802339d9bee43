find_package(Boost 1.81 CONFIG REQUIRED)
spillway_library(websocket websocket.cpp PUBLIC spillway::core PRIVATE Boost::headers)
spillway_library(http_client carrier.cpp client.cpp
  PUBLIC spillway::websocket PRIVATE spillway::curl Boost::headers Threads::Threads)

if(SPILLWAY_CLIENT_ONLY)
  return()
endif()

find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
spillway_library(http_server server.cpp
  PUBLIC spillway::websocket PRIVATE Boost::headers Boost::url OpenSSL::SSL Threads::Threads)
