target_sources(spillway_engine PRIVATE
  billing.cpp changes.cpp dependency.cpp evidence.cpp job.cpp summary.cpp verdict.cpp)
