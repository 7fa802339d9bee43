# What is installed beside the programs, and the .deb.
set(made ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT spillway.1.gz spillway.bash
  COMMAND spillway completion > spillway.bash
  COMMAND spillway manual | gzip -9n > spillway.1.gz
  DEPENDS spillway)
add_custom_target(client-manuals ALL DEPENDS spillway.bash)
install(FILES ${made}/spillway.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${made}/spillway.bash DESTINATION share/bash-completion/completions RENAME spillway)

# For deploy/portable, which builds only on Debian 12.
if(fmt_VERSION MATCHES "^9")
  add_library(spillway_static STATIC static/header_libraries.cpp static/runtime.cpp)
  target_link_libraries(spillway_static PRIVATE fmt::fmt tomlplusplus::tomlplusplus)
endif()

if(SPILLWAY_CLIENT_ONLY)
  return()
endif()

set(example ${PROJECT_SOURCE_DIR}/config/spillwayd.example.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${example})
file(READ ${example} EXAMPLE_CONFIG)
string(REPLACE "-" "\\-" EXAMPLE_CONFIG "${EXAMPLE_CONFIG}")
foreach(page spillwayd.8 spillway-ledger.8 spillwayd.toml.5)
  configure_file(man/${page} man/${page} @ONLY)
endforeach()

add_custom_command(OUTPUT spillwayd.8.gz spillway-ledger.8.gz spillwayd.toml.5.gz
  COMMAND gzip -9n < man/spillwayd.8 > spillwayd.8.gz
  COMMAND gzip -9n < man/spillway-ledger.8 > spillway-ledger.8.gz
  COMMAND gzip -9n < man/spillwayd.toml.5 > spillwayd.toml.5.gz
  DEPENDS ${example} man/spillwayd.8 man/spillway-ledger.8 man/spillwayd.toml.5)
add_custom_target(manuals ALL DEPENDS spillwayd.8.gz)
add_dependencies(manuals client-manuals spillway-site spillwayd spillway-ledger)
if(SPILLWAY_WORKER)
  add_dependencies(manuals spillway-worker)
endif()

install(FILES ${made}/spillwayd.toml.5.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES ${made}/spillwayd.8.gz ${made}/spillway-ledger.8.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES systemd/spillwayd.service systemd/spillway-ledger.service DESTINATION lib/systemd/system)
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME spillway.conf)
install(DIRECTORY monitoring ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)

include(worker_kit.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Spillway developers <spillway@example.org>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "bridge between a compute marketplace and a Slurm site")
set(CPACK_PACKAGE_DESCRIPTION "The site's daemon, a standalone ledger, and the command line for operators,\ntenants and finance.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "tzdata, systemd | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
