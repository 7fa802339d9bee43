spillway_library(cli_ledger
  account_names.cpp export_books.cpp ledger.cpp oversight.cpp
  PUBLIC spillway::cli_framework PRIVATE spillway::cli_finance spillway::toml)
