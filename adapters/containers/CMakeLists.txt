spillway_library(containers launcher.cpp PUBLIC spillway::core)
spillway_embed(containers launcher.bash pull.bash)
