spillway_library(workspace
  child.cpp claims.cpp command_folders.cpp file_calls.cpp job_folders.cpp launch.cpp logs.cpp
  mark.cpp owners.cpp prepare.cpp quotas.cpp script_files.cpp staging.cpp tenant_folders.cpp
  tenant_pools.cpp uploads.cpp workspace.cpp
  PUBLIC spillway::core spillway::process PRIVATE spillway::containers spillway::mounts)
spillway_embed(workspace BARE wrapper.sh start.bash)
spillway_embed(workspace job_commands.bash by_path.bash)
