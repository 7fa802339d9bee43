pkg_check_modules(rapidjson REQUIRED IMPORTED_TARGET RapidJSON)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

spillway_library(core
  audit.cpp grant.cpp handover.cpp period.cpp statement.cpp bounds.cpp maintenance.cpp containers.cpp crypto.cpp errand.cpp features.cpp json.cpp jws.cpp manifest.cpp market.cpp meter.cpp money.cpp
  offering.cpp patterns.cpp prices.cpp quote.cpp request.cpp resources.cpp scheduler.cpp secrets.cpp signed_head.cpp sizing.cpp
  space.cpp spec.cpp spelling.cpp status.cpp text.cpp time.cpp usage.cpp workspace.cpp
  PUBLIC fmt::fmt
  PRIVATE PkgConfig::rapidjson PkgConfig::sodium OpenSSL::Crypto)

# RapidJSON 1.1.0 has an ill-formed member template that nothing uses, which clang 19 and later refuse.
# It also adds to a null pointer to see whether its stack must grow, which clang's UBSan reports.
set_source_files_properties(json.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:Clang>:-fdelayed-template-parsing;-fno-sanitize=pointer-overflow>")

# Only then does g++ 12 vectorize the check for ASCII.
set_property(SOURCE json.cpp APPEND PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-O3>)
