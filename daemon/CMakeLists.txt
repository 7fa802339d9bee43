spillway_library(journal
  journal/jobs.cpp journal/oversight.cpp journal/reports.cpp journal/spending.cpp
  journal/requests.cpp journal/set_aside.cpp journal/statements.cpp journal/waits.cpp
  PUBLIC spillway::sqlite)
spillway_library(admin admin/socket.cpp admin/status.cpp PUBLIC spillway::process Threads::Threads)
spillway_library(settings settings.cpp
  PUBLIC spillway::chain_keys spillway::config spillway::slurm spillway::workspace)

# The engine reaches the world only through core's ports, so the simulator can run it whole.
spillway_library(engine
  archivist.cpp bookkeeper.cpp console.cpp courier.cpp deadlines.cpp delegation.cpp dispatcher.cpp engine.cpp housekeeper.cpp
  idle_watch.cpp inspector.cpp intake.cpp job_table.cpp log_shipper.cpp market_greeting.cpp
  market_link.cpp offer.cpp outage.cpp outbox.cpp regime.cpp sentry.cpp sequencer.cpp stager.cpp
  watcher.cpp damage.cpp disk_watch.cpp head_signer.cpp late_cancels.cpp market_hand_back.cpp request_store.cpp
  admission/admission.cpp admission/arrays.cpp admission/closures.cpp admission/holdings.cpp
  admission/room.cpp admission/round.cpp admission/rules.cpp admission/shares.cpp
  PUBLIC spillway::admin spillway::config spillway::journal spillway::log)
add_subdirectory(job)

find_package(CLI11 REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
spillway_program(spillwayd desk.cpp main.cpp markets.cpp metrics.cpp reload.cpp startup.cpp
  LINK spillway::engine spillway::settings spillway::http_client spillway::http_server
       spillway::chain_market spillway::ledger_market PkgConfig::prometheus PkgConfig::systemd CLI11::CLI11)
