spillway_library(daemon_job
  allocations.cpp changes.cpp dependency.cpp evidence.cpp guard.cpp job.cpp job_amendments.cpp journaled.cpp
  observation.cpp presence.cpp run.cpp stored_form.cpp task.cpp tenant_status.cpp token.cpp
  verdict.cpp withdrawal.cpp yielding.cpp
  PUBLIC spillway::daemon_journal spillway::log)
