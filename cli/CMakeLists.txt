find_package(CLI11 REQUIRED)

spillway_library(cli
  choice.cpp command.cpp connection.cpp job.cpp known_sites.cpp output.cpp trust.cpp verify.cpp wording.cpp
  transfer/download.cpp transfer/progress.cpp transfer/remote.cpp transfer/upload.cpp
  PUBLIC spillway::files spillway::finance spillway::ledger_client PRIVATE spillway::loop spillway::sqlite CLI11::CLI11)

spillway_program(spillway
  main.cpp groups.cpp dry_run.cpp files.cpp jobs.cpp key.cpp ledger.cpp logs.cpp manual.cpp market.cpp order.cpp submit.cpp
  translate.cpp trust_commands.cpp
  finance/books.cpp finance/export.cpp finance/reconcile.cpp finance/source.cpp
  finance/statements.cpp finance/verify_command.cpp site/books.cpp
  site/audit.cpp site/checkup_job.cpp site/checkup_slurm.cpp site/commands.cpp site/doctor.cpp
  site/enrol.cpp site/init.cpp site/limits.cpp
  member.cpp post.cpp shims/child.cpp shims/flags.cpp shims/install.cpp shims/layout.cpp
  shims/queue.cpp shims/record.cpp shims/sacct.cpp shims/sbatch.cpp shims/scancel.cpp
  shims/scontrol.cpp shims/sinfo.cpp shims/squeue.cpp shims/srun.cpp shims/times.cpp
  chain/connection.cpp chain/jobs.cpp chain/keys.cpp chain/submit.cpp
  LINK spillway::chain_market spillway::cli spillway::kubernetes spillway::sbatch spillway::engine spillway::settings ${CCTZ_LIBRARY})
