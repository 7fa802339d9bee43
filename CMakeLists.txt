cmake_minimum_required(VERSION 3.25)
project(spillway VERSION 0.1.0 LANGUAGES CXX)

include(CTest)
include(GNUInstallDirs)
include(cmake/Build.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(fmt REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

add_subdirectory(core)
add_subdirectory(adapters)
add_subdirectory(ledger)
add_subdirectory(config)
add_subdirectory(cli)
add_subdirectory(daemon)
add_subdirectory(deploy)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
