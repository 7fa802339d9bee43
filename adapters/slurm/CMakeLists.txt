spillway_library(slurm making_way.cpp placement.cpp scheduler.cpp strings.cpp
  PUBLIC spillway::core spillway::process)

option(SPILLWAY_WORKER "Build spillway-worker, the only program that needs libslurm" ON)
if(NOT SPILLWAY_WORKER)
  return()
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
find_package(Slurm REQUIRED GLOBAL)

# It takes only numbers from Slurm's headers, so tests can use it without linking libslurm.
spillway_library(slurm_codes worker/codes.cpp PUBLIC spillway::slurm)
target_include_directories(spillway_slurm_codes SYSTEM PUBLIC ${Slurm_INCLUDE_DIR})

spillway_program(spillway-worker
  worker/accounting.cpp worker/census.cpp worker/change.cpp worker/examine.cpp
  worker/intervene.cpp worker/listing.cpp
  worker/main.cpp worker/measure.cpp worker/preemption.cpp worker/probe.cpp worker/queue.cpp
  worker/records.cpp worker/session.cpp worker/step.cpp worker/submit.cpp worker/submitter.cpp worker/survey.cpp
  worker/waiting_jobs.cpp
  LINK spillway::slurm_codes Slurm::slurm)
target_compile_definitions(spillway-worker PRIVATE SPILLWAY_SLURM_BIN="${Slurm_BIN_DIR}")
# The worker starts with no LD_LIBRARY_PATH.
set_target_properties(spillway-worker PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
