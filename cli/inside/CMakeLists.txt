spillway_library(cli_inside
  agent.cpp exec.cpp forward.cpp job_link.cpp job_processes.cpp listeners.cpp signal.cpp
  signal_pipe.cpp stream.cpp terminal.cpp top.cpp
  PUBLIC spillway::cli_files spillway::cli_jobs spillway::tunnel PRIVATE spillway::sbatch)
