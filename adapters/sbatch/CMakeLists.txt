spillway_library(sbatch options.cpp sbatch.cpp script.cpp values.cpp words.cpp PUBLIC spillway::core)
