spillway_library(cli_jobs
  array_tasks.cpp cancel_and_hold.cpp job_filter.cpp job_name.cpp list.cpp log_reader.cpp logs.cpp
  mail.cpp posted_request.cpp show.cpp use.cpp wait.cpp
  PUBLIC spillway::cli_framework PRIVATE spillway::loop)
