add_subdirectory(files)

add_subdirectory(http)

add_subdirectory(log)

add_subdirectory(loop)

add_subdirectory(sbatch)

add_subdirectory(sqlite)

add_subdirectory(process)

add_subdirectory(slurm)

add_subdirectory(workspace)
