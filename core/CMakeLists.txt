find_package(nlohmann_json REQUIRED)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

spillway_library(core
  audit.cpp handover.cpp period.cpp statement.cpp bounds.cpp maintenance.cpp containers.cpp crypto.cpp errand.cpp json.cpp jws.cpp manifest.cpp market.cpp meter.cpp money.cpp
  offering.cpp prices.cpp quote.cpp request.cpp resources.cpp scheduler.cpp secrets.cpp sizing.cpp
  spec.cpp spelling.cpp status.cpp text.cpp time.cpp usage.cpp workspace.cpp
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::sodium OpenSSL::Crypto)
