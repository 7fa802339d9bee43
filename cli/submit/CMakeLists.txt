spillway_library(cli_submit
  container_options.cpp dry_run.cpp job_draft.cpp kept_data.cpp offers.cpp paid_runs.cpp post.cpp
  rerun_files.cpp resubmit.cpp route.cpp site_choice.cpp submit.cpp translate.cpp update.cpp
  PUBLIC spillway::cli_files spillway::sbatch PRIVATE spillway::cli_jobs spillway::kubernetes
  spillway::loop)
