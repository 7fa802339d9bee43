# Each folder may use only those before it.
add_subdirectory(base)
add_subdirectory(crypto)
add_subdirectory(job)
add_subdirectory(pricing)
add_subdirectory(request)
add_subdirectory(billing)
add_subdirectory(transfer)
add_subdirectory(ports)

add_library(spillway_core INTERFACE)
add_library(spillway::core ALIAS spillway_core)
target_link_libraries(spillway_core INTERFACE spillway::core_ports)
