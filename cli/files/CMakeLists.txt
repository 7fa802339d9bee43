spillway_library(cli_files
  download.cpp files.cpp progress.cpp remote.cpp upload.cpp
  PUBLIC spillway::cli_keys PRIVATE spillway::cli_jobs)
