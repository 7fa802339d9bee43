spillway_test(cli
  finance/verify_records_test.cpp framework/output_test.cpp framework/retry_test.cpp
  inside/stream_test.cpp jobs/wait_test.cpp site/commands_test.cpp slurm_commands/queue_entry_test.cpp
  submit/site_choice_test.cpp program_test.cpp
  LINK spillway::cli_finance spillway::cli_jobs spillway::cli_site spillway::cli_slurm_commands
       spillway::http_client spillway::loop)
add_dependencies(cli-tests spillway spillway-site spillway-ledger)
target_compile_definitions(cli-tests PRIVATE PROGRAMS="${PROJECT_BINARY_DIR}/bin")

include(client_links.cmake)
