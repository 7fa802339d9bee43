spillway_program(spillway-site
  add_tenant.cpp audit.cpp backup.cpp billing.cpp check_containers.cpp check_slurm.cpp
  check_workspace.cpp close.cpp config_change.cpp control.cpp doctor.cpp enrol.cpp init.cpp jobs.cpp
  journal_source.cpp limits.cpp main.cpp market_jobs.cpp reconcile_at_site.cpp remove_tenant.cpp
  report.cpp show.cpp
  LINK spillway::cli_finance spillway::cli_site spillway::chain_market spillway::daemon_admin
  spillway::settings)

# A daemon cannot be set up or reloaded without it.
add_dependencies(spillwayd spillway-site)
