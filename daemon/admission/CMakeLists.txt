spillway_library(daemon_admission
  admission.cpp arrays.cpp closures.cpp deadlines.cpp deferrals.cpp holdings.cpp open_times.cpp
  room.cpp round.cpp rules.cpp shares.cpp start_conditions.cpp
  PUBLIC spillway::daemon_billing)
