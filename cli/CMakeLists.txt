# Each folder may use only those before it. all_commands.hpp says how to add a command.
add_subdirectory(framework)
add_subdirectory(keys)
add_subdirectory(jobs)
add_subdirectory(files)
add_subdirectory(submit)
add_subdirectory(inside)
add_subdirectory(slurm_commands)
add_subdirectory(finance)
add_subdirectory(ledger)
add_subdirectory(site)
add_subdirectory(chain)

spillway_program(spillway all_commands.cpp main.cpp manual.cpp
  LINK spillway::cli_keys spillway::cli_jobs spillway::cli_files spillway::cli_submit
  spillway::cli_slurm_commands spillway::cli_finance spillway::cli_ledger spillway::cli_site
  spillway::cli_chain spillway::cli_inside)
