target_sources(spillway_engine PRIVATE
  billing.cpp changes.cpp dependency.cpp evidence.cpp job.cpp observation.cpp runs.cpp summary.cpp
  verdict.cpp)
