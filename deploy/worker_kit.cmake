# What spillway-build-worker needs at a site: the worker's sources, the headers that they include,
# and the rest of it, compiled.
set(kit lib/spillway/worker)
install(PROGRAMS spillway-build-worker TYPE BIN)
install(DIRECTORY ../adapters/slurm/worker DESTINATION ${kit}/adapters/slurm)
install(DIRECTORY ../core DESTINATION ${kit} FILES_MATCHING PATTERN *.hpp)
install(DIRECTORY ../adapters/files ../adapters/loop ../adapters/process ../adapters/slurm
  DESTINATION ${kit}/adapters FILES_MATCHING PATTERN *.hpp)
find_path(fmt_headers fmt/core.h REQUIRED)
install(DIRECTORY ${fmt_headers}/fmt DESTINATION ${kit})

get_property(compiled GLOBAL PROPERTY SPILLWAY_TARGETS)
list(FILTER compiled INCLUDE REGEX "^spillway_(core_.*|files|loop|process|slurm)$")
install(TARGETS ${compiled} ARCHIVE DESTINATION ${kit}/lib)
add_dependencies(manuals ${compiled})

# By their real names, since a site has no -dev packages.
find_library(sodium_library sodium REQUIRED)
file(REAL_PATH ${sodium_library} sodium)
file(REAL_PATH ${OPENSSL_CRYPTO_LIBRARY} crypto)
file(GENERATE OUTPUT shared-libraries CONTENT "$<TARGET_FILE:fmt::fmt>\n${sodium}\n${crypto}\n")
file(GENERATE OUTPUT release CONTENT "${PROJECT_VERSION}\n")
install(FILES ${made}/shared-libraries ${made}/release DESTINATION ${kit})
