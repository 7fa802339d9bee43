spillway_test(sbatch sbatch_test.cpp table_test.cpp LINK spillway::sbatch)
target_compile_definitions(sbatch-tests PRIVATE HELP_CONF="${CMAKE_CURRENT_SOURCE_DIR}/slurm.conf")
