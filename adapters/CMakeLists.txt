add_subdirectory(files)

add_subdirectory(log)

add_subdirectory(loop)

add_subdirectory(sqlite)
