find_package(Boost 1.81 CONFIG REQUIRED)
spillway_library(finance csv.cpp export.cpp focus.cpp journal.cpp reconcile.cpp statement_page.cpp
  PUBLIC spillway::core PRIVATE Boost::headers)
