spillway_library(ledger_api admin_api.cpp api.cpp finance_api.cpp wire.cpp PUBLIC spillway::core)

spillway_library(ledger_client client/caller.cpp client/client.cpp
  PUBLIC spillway::ledger_api spillway::websocket PRIVATE spillway::http_client spillway::loop)

if(SPILLWAY_CLIENT_ONLY)
  return()
endif()

add_subdirectory(portal)

spillway_library(ledger_market client/market.cpp
  PUBLIC spillway::ledger_client spillway::loop PRIVATE spillway::http_client)

spillway_library(ledger_store store/store.cpp PUBLIC spillway::core)

spillway_library(ledger_sqlite_store sqlite_store/schema.cpp sqlite_store/sqlite_store.cpp
  PUBLIC spillway::ledger_store spillway::sqlite)

find_package(PostgreSQL 15 REQUIRED)
spillway_library(ledger_postgres_store
  postgres_store/connection.cpp postgres_store/postgres_store.cpp postgres_store/schema.cpp
  PUBLIC spillway::ledger_store PRIVATE PostgreSQL::PostgreSQL)

spillway_library(ledger_books
  books/admin/audit.cpp books/admin/oversight.cpp books/books.cpp books/pages.cpp books/restore.cpp
  books/parties/billing_details.cpp
  books/parties/keys.cpp books/parties/members.cpp books/parties/parties.cpp
  books/jobs/amendments.cpp books/jobs/job_rows.cpp books/jobs/lifecycle.cpp
  books/jobs/listing.cpp books/jobs/logs.cpp
  books/jobs/moves.cpp books/jobs/posting.cpp books/jobs/storage.cpp books/jobs/tasks.cpp
  books/mail/addresses.cpp books/mail/job_mail.cpp books/mail/low_credit.cpp books/mail/outbox.cpp
  books/sites/feed.cpp books/sites/reports.cpp books/sites/set_aside.cpp books/sites/sites.cpp
  books/usage/heads.cpp books/usage/records.cpp books/usage/statements.cpp books/usage/sums.cpp
  books/money/accounts.cpp books/money/arrears.cpp books/money/debts.cpp books/money/overview.cpp
  books/money/fees.cpp books/money/payments.cpp books/money/settlement.cpp
  PUBLIC spillway::ledger_api spillway::ledger_store)

spillway_library(ledger_copy copy/postgres_books.cpp copy/tables.cpp
  PUBLIC spillway::ledger_books spillway::ledger_postgres_store spillway::ledger_sqlite_store
  PRIVATE spillway::files)

spillway_library(ledger_server
  server/admin_routes.cpp server/front.cpp server/metrics.cpp
  server/authenticator.cpp server/relay.cpp server/routes.cpp server/service.cpp
  server/finance_routes.cpp server/mail_sender.cpp server/sessions.cpp server/streams.cpp
  PUBLIC spillway::ledger_books spillway::mail spillway::metrics
  PRIVATE spillway::files spillway::finance spillway::log spillway::portal)

find_package(CLI11 REQUIRED)
spillway_program(spillway-ledger main.cpp
  LINK spillway::ledger_server spillway::ledger_copy spillway::files spillway::log spillway::loop
       CLI11::CLI11 PkgConfig::systemd)
install(FILES openapi.json DESTINATION ${CMAKE_INSTALL_DATADIR}/spillway)
