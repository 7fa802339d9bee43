spillway_library(cli_slurm_commands
  accounts.cpp commands.cpp filter.cpp flags.cpp in_head.cpp inheritance.cpp install.cpp layout.cpp
  nodes.cpp offers.cpp queue.cpp queue_entry.cpp ruled_table.cpp sacct.cpp sacct_fields.cpp
  sbatch.cpp scancel.cpp scontrol.cpp scontrol_show.cpp sinfo.cpp squeue.cpp squeue_fields.cpp
  srun.cpp times.cpp
  PUBLIC spillway::cli_submit PRIVATE spillway::cli_jobs spillway::loop absl::time)
