find_package(CLI11 REQUIRED)

spillway_library(cli
  choice.cpp command.cpp connection.cpp csv.cpp job.cpp output.cpp verify.cpp wording.cpp
  transfer/download.cpp transfer/progress.cpp transfer/remote.cpp transfer/upload.cpp
  PUBLIC spillway::files spillway::ledger_client PRIVATE CLI11::CLI11)

spillway_program(spillway
  main.cpp dry_run.cpp files.cpp jobs.cpp key.cpp ledger.cpp logs.cpp market.cpp order.cpp site.cpp
  submit.cpp usage.cpp
  LINK spillway::cli spillway::sbatch spillway::config spillway::admin spillway::journal)
