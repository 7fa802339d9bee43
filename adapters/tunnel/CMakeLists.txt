spillway_library(tunnel sockets.cpp tunnel.cpp PUBLIC spillway::core spillway::files)
