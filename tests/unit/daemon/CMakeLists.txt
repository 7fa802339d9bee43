spillway_test(daemon
  admission/admission_test.cpp admission/open_times_test.cpp files/file_service_test.cpp
  job/dependency_test.cpp job/free_time_test.cpp job/job_test.cpp job/yielding_test.cpp
  market/intake_test.cpp state/oversight_test.cpp
  LINK spillway::engine spillway::mounts rapidcheck)
target_compile_definitions(daemon-tests PRIVATE MOUNT_TABLE="${CMAKE_CURRENT_SOURCE_DIR}/mounts.txt")
