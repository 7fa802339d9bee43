find_package(Protobuf REQUIRED)
pkg_check_modules(secp256k1 REQUIRED IMPORTED_TARGET libsecp256k1)
pkg_check_modules(argon2 REQUIRED IMPORTED_TARGET libargon2)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

# Generated now, not in the build, so that the linter finds the headers without one.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(stem cosmos hpc settlement)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/proto/${stem}.proto)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  if(${source} IS_NEWER_THAN ${generated}/${stem}.pb.cc OR
     ${Protobuf_PROTOC_EXECUTABLE} IS_NEWER_THAN ${generated}/${stem}.pb.cc)
    execute_process(COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=${generated} ${stem}.proto
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/proto COMMAND_ERROR_IS_FATAL ANY)
  endif()
  list(APPEND generated_sources ${generated}/${stem}.pb.cc)
endforeach()
spillway_library(chain_proto ${generated_sources} PUBLIC protobuf::libprotobuf)
target_include_directories(spillway_chain_proto SYSTEM PUBLIC ${generated})
target_compile_options(spillway_chain_proto PRIVATE -w -O1)
set_target_properties(spillway_chain_proto PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)

spillway_library(chain_keys address.cpp bytes.cpp key.cpp wallet.cpp
  PUBLIC spillway::core
  PRIVATE spillway::files OpenSSL::Crypto PkgConfig::argon2 PkgConfig::secp256k1 PkgConfig::sodium)

spillway_library(chain
  customer.cpp fees.cpp nodes.cpp release.cpp replies.cpp sender.cpp status_message.cpp stored.cpp view.cpp wire.cpp
  PUBLIC spillway::chain_keys spillway::http_client PRIVATE spillway::chain_proto)

if(SPILLWAY_CLIENT_ONLY)
  return()
endif()

spillway_library(chain_market
  provider/sync.cpp provider/book.cpp provider/intake.cpp provider/listing.cpp provider/market.cpp
  provider/outbox.cpp provider/payments.cpp provider/step_queue.cpp provider/receipt.cpp provider/record_copy.cpp
  provider/review.cpp provider/steps.cpp
  PUBLIC spillway::chain spillway::loop spillway::sqlite PRIVATE spillway::files spillway::log)
