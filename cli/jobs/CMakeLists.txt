spillway_library(cli_jobs
  cancel_and_hold.cpp job_name.cpp list.cpp logs.cpp show.cpp wait.cpp
  PUBLIC spillway::cli_framework)
