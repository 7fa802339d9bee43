spillway_library(core_job
  allocation.cpp containers.cpp labels.cpp mail.cpp patterns.cpp reason_code.cpp resources.cpp
  spec.cpp status.cpp task_number.cpp use.cpp
  PUBLIC spillway::core_crypto)
