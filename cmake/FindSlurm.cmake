# Finds libslurm under Slurm_ROOT, CMAKE_PREFIX_PATH or the system's prefixes, and makes the target
# Slurm::slurm. Slurm_BIN_DIR is where that Slurm keeps srun.
find_path(Slurm_INCLUDE_DIR slurm/slurm.h)
get_filename_component(slurm_prefix "${Slurm_INCLUDE_DIR}" DIRECTORY)
# Only the shared library will do: Slurm's plugins take their symbols from it.
find_library(Slurm_LIBRARY libslurm.so HINTS ${slurm_prefix} PATH_SUFFIXES lib64 lib)
set(Slurm_BIN_DIR ${slurm_prefix}/bin)

include(FindPackageHandleStandardArgs)
string(CONCAT slurm_fix
  "Install libslurm-dev or slurm-devel, name Slurm's prefix with -DSlurm_ROOT=DIR, "
  "or build without the worker: -DSPILLWAY_WORKER=OFF.")
find_package_handle_standard_args(Slurm
  REQUIRED_VARS Slurm_LIBRARY Slurm_INCLUDE_DIR
  REASON_FAILURE_MESSAGE ${slurm_fix})

if(Slurm_FOUND AND NOT TARGET Slurm::slurm)
  add_library(Slurm::slurm UNKNOWN IMPORTED)
  set_target_properties(Slurm::slurm PROPERTIES
    IMPORTED_LOCATION ${Slurm_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${Slurm_INCLUDE_DIR})
endif()
