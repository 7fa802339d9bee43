spillway_library(cli_files
  download.cpp files.cpp git.cpp job_inputs.cpp local_files.cpp progress.cpp remote.cpp sifting.cpp
  upload.cpp
  PUBLIC spillway::cli_keys PRIVATE spillway::cli_jobs)
