add_executable(chain-vectors vectors.cpp)
target_link_libraries(chain-vectors PRIVATE spillway::chain spillway::chain_proto spillway::files
  nlohmann_json::nlohmann_json)
target_compile_options(chain-vectors PRIVATE -O0)
set_target_properties(chain-vectors PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME chain-vectors COMMAND chain-vectors ${CMAKE_CURRENT_SOURCE_DIR}/vectors.json)

spillway_test(chain provider_test.cpp reading_test.cpp LINK spillway::chain_market)

spillway_test(markets conformance_test.cpp endurance_test.cpp ../ledger/running.cpp ../ledger/world.cpp
  LINK spillway::chain_market spillway::ledger_server spillway::ledger_copy spillway::ledger_market
       spillway::files spillway::log)
target_compile_definitions(markets-tests PRIVATE STAND_IN="${PROJECT_SOURCE_DIR}/tests/standin/main.mjs")
