spillway_library(journal journal/jobs.cpp journal/reports.cpp journal/waits.cpp
  PUBLIC spillway::sqlite)

spillway_library(admin admin/socket.cpp admin/status.cpp PUBLIC spillway::files Threads::Threads)

# The engine reaches the world only through core's ports, so the simulator can run it whole.
spillway_library(engine
  archivist.cpp courier.cpp dispatcher.cpp engine.cpp housekeeper.cpp inspector.cpp intake.cpp
  job_table.cpp log_shipper.cpp market_greeting.cpp market_link.cpp outage.cpp outbox.cpp
  sequencer.cpp stager.cpp watcher.cpp
  job/billing.cpp job/dependency.cpp job/evidence.cpp job/job.cpp job/summary.cpp job/verdict.cpp
  PUBLIC spillway::journal spillway::log)

find_package(CLI11 REQUIRED)
spillway_program(spillwayd main.cpp startup.cpp
  LINK spillway::engine spillway::admin spillway::config spillway::http_client
       spillway::ledger_market spillway::slurm spillway::workspace CLI11::CLI11)
