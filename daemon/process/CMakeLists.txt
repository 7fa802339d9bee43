spillway_library(settings settings.cpp workspace_setup.cpp
  PUBLIC spillway::chain_keys spillway::daemon_state spillway::mounts spillway::slurm spillway::workspace)

find_package(CLI11 REQUIRED)
spillway_program(spillwayd engine_proxy.cpp main.cpp markets.cpp reload.cpp startup.cpp
  LINK spillway::engine spillway::settings spillway::daemon_inside spillway::daemon_metrics
       spillway::http_client
       spillway::chain_market spillway::ledger_market PkgConfig::systemd CLI11::CLI11)
