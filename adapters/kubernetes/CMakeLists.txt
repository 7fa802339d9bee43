find_package(yaml-cpp REQUIRED)

spillway_library(kubernetes
  directives.cpp field.cpp groups.cpp objects.cpp pod.cpp quantity.cpp script.cpp size.cpp
  translate.cpp variables.cpp volumes.cpp workloads.cpp yaml.cpp
  PUBLIC spillway::core PRIVATE spillway::containers spillway::sbatch yaml-cpp)
spillway_embed(kubernetes pods.bash)
