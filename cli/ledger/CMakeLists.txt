spillway_library(cli_ledger
  export_books.cpp ledger.cpp
  PUBLIC spillway::cli_framework PRIVATE spillway::cli_finance)
