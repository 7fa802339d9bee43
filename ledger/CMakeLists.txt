spillway_library(ledger_api api.cpp finance_api.cpp wire.cpp PUBLIC spillway::core)

spillway_library(ledger_client client/caller.cpp client/client.cpp
  PUBLIC spillway::ledger_api PRIVATE spillway::http_client spillway::loop)

if(SPILLWAY_CLIENT_ONLY)
  return()
endif()

add_subdirectory(portal)

spillway_library(ledger_market client/market.cpp
  PUBLIC spillway::ledger_client spillway::loop PRIVATE spillway::http_client)

spillway_library(ledger_books
  books/accounts.cpp books/books.cpp books/feed.cpp books/jobs.cpp books/lifecycle.cpp
  books/logs.cpp books/parties.cpp books/posting.cpp books/records.cpp books/reports.cpp
  books/schema.cpp books/settlement.cpp books/sites.cpp books/tasks.cpp
  books/keys.cpp books/listing.cpp books/members.cpp books/overview.cpp books/payments.cpp books/statements.cpp
  books/arrears.cpp books/debts.cpp books/heads.cpp books/restore.cpp books/set_aside.cpp books/storage.cpp
  PUBLIC spillway::ledger_api spillway::sqlite)

spillway_library(ledger_server
  server/gate.cpp server/relay.cpp server/routes.cpp server/service.cpp
  server/finance_routes.cpp server/sessions.cpp
  PUBLIC spillway::ledger_books spillway::http_server PRIVATE spillway::files spillway::finance spillway::log spillway::portal)

find_package(CLI11 REQUIRED)
spillway_program(spillway-ledger main.cpp
  LINK spillway::ledger_server spillway::files spillway::log spillway::loop CLI11::CLI11 PkgConfig::systemd)
install(FILES openapi.json DESTINATION ${CMAKE_INSTALL_DATADIR}/spillway)
