spillway_test(daemon admission.cpp courier.cpp dependency.cpp intake.cpp job.cpp oversight.cpp
  LINK spillway::engine rapidcheck)
target_compile_definitions(daemon-tests PRIVATE MOUNT_TABLE="${CMAKE_CURRENT_SOURCE_DIR}/mounts.txt")
