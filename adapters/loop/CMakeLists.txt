spillway_library(loop loop.cpp PUBLIC spillway::core Threads::Threads)
