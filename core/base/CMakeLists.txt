pkg_check_modules(rapidjson REQUIRED IMPORTED_TARGET RapidJSON)

spillway_library(core_base
  base64.cpp byte_sizes.cpp features.cpp json.cpp money.cpp spelling.cpp text.cpp time.cpp
  PUBLIC fmt::fmt PRIVATE PkgConfig::rapidjson OpenSSL::Crypto)

# RapidJSON 1.1.0 has an ill-formed member template that nothing uses, which clang 19 and later refuse.
# It also adds to a null pointer to see whether its stack must grow, which clang's UBSan reports.
set_source_files_properties(json.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:Clang>:-fdelayed-template-parsing;-fno-sanitize=pointer-overflow>")

# Only then does g++ 12 vectorize the check for ASCII.
set_property(SOURCE json.cpp APPEND PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-O3>)
