spillway_library(workspace
  child.cpp claims.cpp errands.cpp launch.cpp logs.cpp premises.cpp prepare.cpp quotas.cpp
  staging.cpp uploads.cpp workspace.cpp
  PUBLIC spillway::core spillway::process PRIVATE spillway::containers)
spillway_embed(workspace BARE wrapper.sh start.bash)
