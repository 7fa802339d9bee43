find_package(CLI11 REQUIRED)

spillway_library(cli
  choice.cpp command.cpp connection.cpp csv.cpp job.cpp output.cpp verify.cpp wording.cpp
  transfer/download.cpp transfer/progress.cpp transfer/remote.cpp transfer/upload.cpp
  PUBLIC spillway::files spillway::ledger_client PRIVATE CLI11::CLI11)

spillway_program(spillway
  main.cpp dry_run.cpp files.cpp jobs.cpp key.cpp ledger.cpp logs.cpp manual.cpp market.cpp order.cpp submit.cpp usage.cpp
  site/audit.cpp site/checkup_job.cpp site/checkup_slurm.cpp site/commands.cpp site/doctor.cpp
  site/enrol.cpp site/init.cpp site/limits.cpp
  LINK spillway::cli spillway::sbatch spillway::engine spillway::settings)
