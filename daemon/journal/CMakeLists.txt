spillway_library(daemon_journal
  capacity.cpp jobs.cpp oversight.cpp reports.cpp requests.cpp set_aside.cpp spending.cpp
  statements.cpp waits.cpp
  PUBLIC spillway::core spillway::sqlite)
