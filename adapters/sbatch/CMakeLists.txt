spillway_library(sbatch
  conditions.cpp dates.cpp effects.cpp foreign.cpp options.cpp sbatch.cpp script.cpp values.cpp
  words.cpp
  PUBLIC spillway::core)
