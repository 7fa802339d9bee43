if(NOT SPILLWAY_WORKER)
  return()
endif()

spillway_test(slurm making_way_test.cpp mapping_test.cpp LINK spillway::slurm_codes)

# These start their own Slurm and mostly wait, so they are two programs that can run side by side.
spillway_test(slurm-jobs jobs_test.cpp LINK spillway::slurm spillway::workspace)
spillway_test(slurm-faults outages_test.cpp policy_test.cpp LINK spillway::slurm spillway::workspace)
foreach(program slurm-jobs-tests slurm-faults-tests)
  add_dependencies(${program} spillway-worker)
  target_compile_definitions(${program} PRIVATE
    SPILLWAY_LAB="${PROJECT_SOURCE_DIR}/deploy/slurm-lab"
    SPILLWAY_WORKER="$<TARGET_FILE:spillway-worker>")
endforeach()
