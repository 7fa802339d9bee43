add_executable(simulate
  amendments.cpp checks/amendments.cpp
  databases.cpp faults.cpp findings.cpp folders.cpp ledger_host.cpp main.cpp mutants.cpp ports.cpp
  scenario.cpp site_host.cpp story.cpp tenants.cpp timeline.cpp world.cpp
  checks/billable.cpp checks/chain.cpp checks/charges.cpp checks/moves.cpp checks/review.cpp
  checks/site.cpp checks/starts.cpp checks/states.cpp
  slurm/calls.cpp slurm/crashes.cpp slurm/load.cpp slurm/local_jobs.cpp slurm/meddling.cpp
  slurm/scheduling.cpp slurm/wrapper.cpp)
target_link_libraries(simulate PRIVATE spillway::engine spillway::ledger_books
  spillway::ledger_sqlite_store Threads::Threads)
target_compile_options(simulate PRIVATE -O1)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_test(NAME simulator COMMAND simulate --seeds 1000)
# Faults too rare for those: an amendment that never reached its job, a free run that stayed
# charged, and an end that passed its job's last reading.
foreach(seed 14169 14967 23963)
  add_test(NAME simulator-seed-${seed} COMMAND simulate --first ${seed} --seeds 1)
endforeach()
# Each stops at the first seed that catches it.
foreach(mutant fence note-after-crash commit-first run-without-claim operators-cancel record-user
    ceiling vouching free-setup free-hang unseen-stretch late-cancel current-journal
    tenant-signature retired-key local-first short-yield cost-bound withdrawal saved-change)
  add_test(NAME simulator-catches-${mutant} COMMAND simulate --seeds 3000 --mutant ${mutant})
endforeach()
