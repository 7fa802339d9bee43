find_package(nlohmann_json 3.11 REQUIRED GLOBAL)

spillway_library(core_base
  base64.cpp byte_sizes.cpp features.cpp json.cpp json_library.cpp json_reader.cpp money.cpp parcel.cpp
  spelling.cpp text.cpp time.cpp
  PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto)

# Only then does g++ 12 vectorize the checks for plain text, and inline the search for a field.
set_property(SOURCE json.cpp json_library.cpp json_reader.cpp
  APPEND PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-O3>)
