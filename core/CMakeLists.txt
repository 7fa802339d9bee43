find_package(nlohmann_json REQUIRED)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

spillway_library(core
  audit.cpp crypto.cpp json.cpp jws.cpp market.cpp meter.cpp money.cpp offering.cpp prices.cpp
  quote.cpp request.cpp scheduler.cpp sizing.cpp spec.cpp status.cpp text.cpp time.cpp usage.cpp
  spelling.cpp workspace.cpp
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::sodium OpenSSL::Crypto)
