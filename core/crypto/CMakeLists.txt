pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

spillway_library(core_crypto
  crypto.cpp handover.cpp jws.cpp stream_cipher.cpp
  PUBLIC spillway::core_base PRIVATE PkgConfig::sodium OpenSSL::Crypto)
