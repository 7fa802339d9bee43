spillway_library(cli_slurm_commands
  commands.cpp flags.cpp inheritance.cpp install.cpp layout.cpp queue.cpp queue_entry.cpp sacct.cpp
  sbatch.cpp scancel.cpp scontrol.cpp sinfo.cpp squeue.cpp srun.cpp times.cpp
  PUBLIC spillway::cli_submit PRIVATE spillway::cli_jobs spillway::loop absl::time)
