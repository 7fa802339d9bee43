spillway_library(cli_slurm_commands
  accounts.cpp allocation.cpp commands.cpp filter.cpp flags.cpp in_head.cpp inheritance.cpp
  input_feed.cpp install.cpp layout.cpp nodes.cpp offers.cpp queue.cpp queue_entry.cpp ruled_table.cpp sacct.cpp
  sacct_fields.cpp salloc.cpp sbatch.cpp scancel.cpp scontrol.cpp scontrol_show.cpp
  scontrol_update.cpp sinfo.cpp squeue.cpp squeue_fields.cpp srun.cpp times.cpp
  PUBLIC spillway::cli_submit PRIVATE spillway::cli_inside spillway::cli_jobs spillway::loop
  absl::time)
