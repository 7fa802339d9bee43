spillway_library(workspace
  child.cpp claims.cpp file_calls.cpp job_folders.cpp launch.cpp logs.cpp mark.cpp owners.cpp prepare.cpp
  quotas.cpp staging.cpp tenant_folders.cpp tenant_pools.cpp uploads.cpp workspace.cpp
  PUBLIC spillway::core spillway::process PRIVATE spillway::containers spillway::mounts)
spillway_embed(workspace BARE wrapper.sh start.bash)
