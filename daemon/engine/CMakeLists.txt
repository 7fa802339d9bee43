# It reaches the world only through core's ports, so the simulator can run it whole.
spillway_library(engine
  answers.cpp engine.cpp
  PUBLIC spillway::daemon_admin)
