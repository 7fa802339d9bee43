spillway_library(daemon_job
  allocations.cpp changes.cpp dependency.cpp evidence.cpp guard.cpp job.cpp job_amendments.cpp journaled.cpp
  observation.cpp presence.cpp run.cpp stored_form.cpp task.cpp tenant_status.cpp token.cpp
  verdict.cpp withdrawal.cpp yielding.cpp
  PUBLIC spillway::daemon_journal spillway::log)
# The simulator links its own in place of this one, so it is an object of its own.
set_source_files_properties(guard.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
