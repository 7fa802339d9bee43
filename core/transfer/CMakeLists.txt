spillway_library(core_transfer
  file_call.cpp file_list.cpp space.cpp
  PUBLIC spillway::core_billing)
