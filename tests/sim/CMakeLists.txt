add_executable(simulate
  checks.cpp faults.cpp folders.cpp main.cpp ports.cpp scenario.cpp slurm_model.cpp wishes.cpp world.cpp)
target_link_libraries(simulate PRIVATE spillway::engine spillway::ledger_books spillway::ledger_sqlite_store Threads::Threads)
target_compile_options(simulate PRIVATE -O1)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_test(NAME simulator COMMAND simulate --seeds 1000)
foreach(mutant no-claims no-token-check split-outbox)
  add_test(NAME simulator-catches-${mutant} COMMAND simulate --seeds 1000 --mutant ${mutant})
endforeach()
