spillway_library(sbatch conditions.cpp effects.cpp options.cpp sbatch.cpp script.cpp values.cpp words.cpp PUBLIC spillway::core)
