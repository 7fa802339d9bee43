spillway_library(core_transfer
  file_call.cpp file_list.cpp frames.cpp job_call.cpp space.cpp
  PUBLIC spillway::core_billing)
